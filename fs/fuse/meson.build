fs_sources += files('operations.c', 'request.c', 'session.c', 'signals.c')

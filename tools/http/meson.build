tools_sources += files('address.c', 'exchange.c', 'listener.c', 'signature.c')

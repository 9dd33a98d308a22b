engine_sources += files(
  'credentials.c', 'endpoint.c', 'http.c', 'ini.c', 'process.c', 'profile.c', 'service.c')

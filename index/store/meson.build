index_sources += files()

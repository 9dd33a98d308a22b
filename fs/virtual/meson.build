fs_sources += files(
  'files.c', 'help.c', 'import.c', 'listing.c', 'refusals.c', 'repeats.c', 'request.c', 'status.c',
  'stream.c', 'transact.c', 'virtual.c')

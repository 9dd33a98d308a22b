index_sources += files('allotment.c', 'batch.c', 'datafile.c', 'flush.c', 'folder.c',
  'memtable.c', 'read.c', 'redo.c', 'store.c', 'trie.c', 'verify.c', 'write.c')

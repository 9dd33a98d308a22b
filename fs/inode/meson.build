fs_sources += files('attributes.c', 'cache.c', 'dentry.c', 'drop.c', 'flock.c', 'handle.c',
  'inode.c', 'removed.c', 'rename_leases.c', 'times.c')

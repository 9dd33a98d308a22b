/* The folders that a daemon is given: checked before anything is made or opened. */
#pragma once

#include <stdbool.h>

#include "index/base/error.h"

/* Fails, with the remedy, unless FUSE works and `store` ("" for a service) can be mounted at
 * `directory`. Clears away the mount of a daemon that has died there. Both paths are absolute. */
int prepare_mount_point(const char *store, const char *directory, struct error *err);
/* Makes the folders that lead to the absolute `path`, and with `whole` that one too. */
int make_folders(const char *path, bool whole, struct error *err);

/* libfuse's callbacks. Each runs in a task, and its user data is a `struct session`. */
#pragma once

#include <fuse_lowlevel.h>

extern const struct fuse_lowlevel_ops operations;

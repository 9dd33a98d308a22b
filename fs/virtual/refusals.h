/* The latest refusals: what .errors holds, and the daemon's log. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "index/base/bytes.h"

enum { REFUSALS_KEPT = 1000 };

/* All zero but `log` is empty. */
struct refusals {
    FILE *log; /* may be NULL */
    struct buf lines[REFUSALS_KEPT];
    uint64_t count;
};

/* `path` is relative to the mount. The line's message holds the error's hint too. Never waits. */
void refusals_add(struct refusals *refusals, pid_t pid, struct slice path, const struct error *err);
void refusals_free(struct refusals *refusals);

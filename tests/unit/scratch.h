/* A temporary folder for a store, and the settings of seeded tests. */
#pragma once

#include <ftw.h>
#include <limits.h>

#include "tests/unit/check.h"

struct scratch {
    char path[PATH_MAX];
};

static inline struct scratch scratch_make(void) {
    struct scratch scratch;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch.path, sizeof scratch.path, "%s/ddbfs-XXXXXX", parent ? parent : "/tmp");
    CHECK(mkdtemp(scratch.path));
    return scratch;
}

static inline int scratch_remove_one(const char *path, const struct stat *status, int type,
                                     struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline void scratch_remove(const struct scratch *scratch) {
    CHECK(nftw(scratch->path, scratch_remove_one, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

/* $DDBFS_SEED or $DDBFS_SOAK. */
static inline double setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 1;
}

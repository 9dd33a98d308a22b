/* A profile in the AWS files: ~/.aws/credentials and config, or where the environment says. */
#pragma once

#include "index/base/bytes.h"

struct profile_source {
    const char *name; /* NULL: as the environment says */
    /* Where relative paths start. A daemon leaves its working directory, and reads them later. */
    const char *directory;
};

/* Appends the absolute form of `path`. */
void profile_add_path(struct buf *out, const struct profile_source *source, struct slice path);

struct profile {
    const char *name;
    struct buf credentials, config;
};

/* Missing files are empty. Free `profile` also on failure. */
int profile_load(const struct profile_source *source, struct profile *profile, struct error *err);
void profile_free(struct profile *profile);
#define AUTO_PROFILE CLEANUP(profile_free) struct profile

/* Empty if the setting is absent; `key` NULL finds any. The credentials file goes before the config
 * file. */
struct slice profile_get(const struct profile *profile, const char *key);
/* An environment variable; NULL if it is unset or empty. */
const char *environment_get(const char *name);

/* A profile in the AWS files: ~/.aws/credentials and ~/.aws/config, or where the environment says.
 */
#pragma once

#include "index/base/bytes.h"

struct profile {
    const char *name;
    struct buf credentials, config;
};

/* `name` may be NULL. Missing files are empty. Free `profile` also on failure. */
int profile_load(const char *name, struct profile *profile, struct error *err);
void profile_free(struct profile *profile);
#define AUTO_PROFILE CLEANUP(profile_free) struct profile

/* Empty if the setting is absent. The credentials file goes before the config file. */
struct slice profile_get(const struct profile *profile, const char *key);
/* An environment variable; NULL if it is unset or empty. */
const char *environment_get(const char *name);

/* Where the service is, as the options, the environment and the profile say, in that order. */
#pragma once

#include "engine/remote/profile.h"
#include "engine/remote/remote.h"

struct endpoint {
    char *url, *streams_url, *region;
    char *ca_bundle; /* absolute; NULL for the system's */
};

/* Sends nothing. Free `endpoint` also on failure. */
int endpoint_find(const struct remote_options *options, const struct profile_source *source,
                  struct endpoint *endpoint, struct error *err);
void endpoint_free(struct endpoint *endpoint);

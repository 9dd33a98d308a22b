/* AWS credentials, from the environment, a profile, or a profile's credential_process. No message
 * from here holds any part of them. */
#pragma once

#include "engine/remote/profile.h"
#include "index/base/task.h"

struct credentials {
    char *id, *secret;
    char *token;     /* NULL unless they are temporary */
    int64_t expires; /* clock_wall(), or NEVER */
};

/* A `profile` that is named goes before the environment's keys. Replaces `*credentials`, which
 * may be all zero, only on success. May wait. */
int credentials_load(const struct profile_source *profile, struct credentials *credentials,
                     struct error *err);
void credentials_free(struct credentials *credentials);
/* Appends `text` with "[hidden]" for any of the credentials: services quote them in errors. */
void credentials_redact(const struct credentials *credentials, struct slice text, struct buf *out);

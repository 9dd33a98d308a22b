/* A table's tags. */
#pragma once

#include "engine/api/settings.h"

extern const struct shape tag_shape;

/* Adds the request's Tags, if it has any, to `settings`. */
int tags_add(json_t *settings, const json_t *request, struct error *err);

/* A request's body, read into a jansson tree.
 *
 * json_loadb does not serve here: it takes a fifth of a PutItem's time, it refuses an attribute
 * name that holds NUL, and it puts no bound on the size of the tree. */
#pragma once

#include <jansson.h>

#include "index/base/bytes.h"

enum {
    BODY_DEPTH_LIMIT = 200,     /* an item's 32 levels take 64, and the request around it a few */
    BODY_VALUE_LIMIT = 4000000, /* 16 MB of {"N":"1"}, holds 3,400,000 */
};

/* Makes a new reference to the object that `text` holds. A leading BOM is fine, and of two members
 * with one name the last counts. ERR_SERIALIZATION, or ERR_VALIDATION past a limit. Any thread may
 * call it. */
int body_parse(struct slice text, json_t **json, struct error *err);

/* The ini format of AWS's credentials and config files. */
#pragma once

#include "index/base/bytes.h"

/* Appends a file of at most 1 MiB, without its BOM. ERR_NOT_FOUND if there is none. */
int ini_read_file(const char *path, struct buf *text, struct error *err);

/* Set `rest` to the text and zero the others. All of them point into that text. */
struct ini {
    struct slice rest;
    struct slice section, key, value;
    size_t group_indent; /* after "key =" with no value, 1 + its indent; else 0 */
};

/* Moves to the next setting. Passes over comments, and over settings nested under another. */
bool ini_next(struct ini *ini);
bool ini_key_is(const struct ini *ini, const char *key); /* in any case */
struct slice ini_trim(struct slice text);

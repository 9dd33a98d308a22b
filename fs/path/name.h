/* Keys as file names. Each key has exactly one name.
 *
 * A name is its key as text, with %XX for what a file name cannot hold. One that would pass 255
 * bytes is cut, and ends in "%~" and a digest of the whole. */
#pragma once

#include "engine/value/value.h"

enum { NAME_LIMIT = 255 };
#define ITEM_SUFFIX ".json"
#define DEFINITION_NAME ".table.json"

enum name_form {
    NAME_DIRECTORY, /* a partition or a table */
    NAME_ITEM,      /* with ".json" */
    NAME_JOINED,    /* with ".json", in a .scan or .index directory: "," is escaped too */
};

/* Appends the name of `count` key parts (S, N or B), cut if need be. Only NAME_JOINED has more than
 * one part. */
void name_add(struct buf *out, const struct value *parts, size_t count, enum name_form form);

/* What a directory's name says about its key, of type `type`. */
enum spelling {
    SPELLING_RIGHT, /* `body` is the key's */
    SPELLING_CUT,   /* `body` is how the key starts */
    SPELLING_WRONG, /* no key has this name */
};

enum spelling name_read(struct slice name, enum value_type type, struct buf *body);

/* How tables, indexes and streams share the one ordered map. docs/internals/format.md draws it.
 *
 * Every key is   owner:varint  part:u8  rest.   An owner is the database itself, a table, an index
 * or a stream; ids are never reused, so removing an owner is deleting one prefix, at leisure. */
#pragma once

#include "index/base/bytes.h"

enum { OWNER_DATABASE = 0 };
/* Its keys sort last. So on a full disk, a flush frees the pages of what a batch has deleted before
 * it needs pages for the versions. */
#define OWNER_HISTORY ((UINT64_C(1) << 35) - 1)

enum part {
    PART_REMOTE = 0,      /* database: none. The store of a remote mount has keys that start so */
    PART_COUNTERS = 'm',  /* database: the last id */
    PART_TABLES = 't',    /* database: id -> a table's description */
    PART_GARBAGE = 'g',   /* database or history: id of an owner or a branch to be deleted */
    PART_LAST_SEQ = 'q',  /* database: a name that a table has left -> its last seq */
    PART_GROUPS = 'z',    /* database: id of a table or an index -> how segments divide it */
    PART_META = 'n',      /* database or table: key -> a metadata record */
    PART_STATS = 'c',     /* table: how much it and its indexes hold */
    PART_ROWS = 'i',      /* table or index: sortable key -> row */
    PART_BACKFILL = 'b',  /* index: the last item done, until it is complete */
    PART_HEAD = 's',      /* stream: where its records start */
    PART_RECORDS = 'r',   /* stream: seq -> change record */
    PART_TIMELINE = 'h',  /* history: its floor and its eras */
    PART_ACCOUNTS = 'a',  /* history: id of a table -> how much of its past is kept */
    PART_SNAPSHOTS = 'p', /* history: name -> moment */
    PART_BRANCHES = 'f',  /* history: name -> a branch's id and base */
    PART_OVERLAYS = 'o',  /* history: a branch's id and one of its keys -> the value */
    PART_VERSIONS = 'v',  /* history: key and moment -> what the key held until then */
};

/* Whether changes to the keys of that part keep what they replace. */
static inline bool part_has_past(enum part part) {
    return part == PART_ROWS || part == PART_META || part == PART_TABLES || part == PART_STATS ||
           part == PART_BACKFILL;
}

/* ---- Keys. These replace the contents of `key`, and return it. ---- */

struct buf *key_of_part(struct buf *key, uint64_t owner, enum part part);
struct buf *key_of_number(struct buf *key, uint64_t owner, enum part part, uint64_t number);
struct buf *key_of_name(struct buf *key, uint64_t owner, enum part part, struct slice name);
/* What follows the owner and the part. */
struct slice key_rest(struct slice key);
enum part key_part(struct slice key); /* 0 if it has none */

/* ---- Fields of values, as buf_add_varint and buf_add_sized write them ---- */

/* Once a field is missing `bad` stays set, and all later ones read as zero or empty. */
struct fields {
    struct slice rest;
    bool bad;
};

static inline uint64_t field_number(struct fields *fields) {
    uint64_t number = 0;
    if (!fields->bad && slice_take_varint(&fields->rest, &number))
        return number;
    fields->bad = true;
    return 0;
}

static inline struct slice field_bytes(struct fields *fields) {
    struct slice bytes = {fields->rest.data, 0};
    fields->bad = fields->bad || !slice_take_sized(&fields->rest, &bytes);
    return bytes;
}

/* ERR_CORRUPT, naming `what`, if a field was missing. */
int fields_status(const struct fields *fields, const char *what, struct error *err);

/* What every operation is given: the checked request, the database, and the response so far. */
#pragma once

#include "engine/api/api.h"
#include "engine/api/reply.h"
#include "engine/api/shape.h"

struct call {
    struct db *db;
    const struct api_options *options;
    struct tokens *tokens;
    struct api_client client;
    const struct operation *operation;
    json_t *request;
    bool large; /* going through the request would hold up the loop */
    /* The response, inside its outer braces. What a failed operation wrote here is dropped. */
    struct buf *out;
    /* For a failure: its name if the status does not say it, its message if that may be too long
     * for a `struct error`, and more members of the response, each after a comma. */
    const char *exception;
    struct buf message, detail;
};

struct operation {
    const char *name;
    const struct shape *fields;
    int (*run)(struct call *call, struct error *err); /* may wait */
    size_t item_depth;                                /* for body_parse */
    bool changes_table; /* such operations take turns, as each rewrites what it has read */
};

/* Runs `work`, which may touch only the request and its own context; on another thread if the
 * request is large. May wait. */
int call_compute(const struct call *call, int (*work)(void *context, struct error *err),
                 void *context, struct error *err);
/* typed_read_item for a key in the request. May wait. */
int call_read_key(const struct call *call, json_t *json, struct buf *storage, struct value *key,
                  struct error *err);
/* The same for the member "Item" of `parent`. May wait. */
int call_read_item(const struct call *call, const json_t *parent, struct buf *storage,
                   struct value *item, struct error *err);

/* Describes the defined table with that name or ARN. Release `*table` also on failure. DynamoDB's
 * operations on items leave the name out of ERR_NOT_FOUND; those on tables, which use
 * call_named_table for the request's TableName, give it. May wait. */
int call_table(struct call *call, struct slice name, struct table **table, struct error *err);
int call_named_table(struct call *call, struct table **table, struct error *err);
/* Appends the names above `after`, in order, as the body of a list. May wait. */
int call_table_names(struct call *call, bool dropped, struct slice after, struct buf *names,
                     struct error *err);

/* What a mount of a service keeps in memory, and the operations that remote.c gathers.
 *
 * Other clients change the service unseen, so all that is kept is a guess with an expiry, and no
 * write relies on it: whatever a write assumes goes along as a condition. */
#pragma once

#include "engine/db/backend.h"
#include "engine/remote/memory.h"
#include "engine/remote/notes.h"
#include "engine/remote/page.h"
#include "engine/remote/service.h"

/* A clock_steady() time at which nothing is fresh. */
#define LONG_AGO (-NEVER / 2)
/* How far behind an eventually consistent read is taken to be. */
#define EVENTUAL_LAG SECONDS

/* Lives until the database closes, so a task may hold one while it waits. */
struct remote_table {
    struct link link;
    struct table *table;      /* as it is now; no definition if it exists in this mount only */
    bool changing;            /* this mount is creating, changing or dropping it */
    json_t *description;      /* the service's */
    json_t *ttl;              /* its attribute's name, or NULL */
    json_t *form;             /* those two as a definition, when `table` was last made to agree */
    int64_t as_of, ttl_as_of; /* clock_steady() */
    uint64_t generation;      /* rises with each write from this mount */
    double consumed_read, consumed_write;
    uint64_t throttled;
    struct notes notes;
    struct change_log *log; /* NULL until the stream is first read */
};

struct remote {
    struct db db;
    struct service *service;
    bool allow_delete;
    uint64_t scan_budget;
    change_measure *measure;
    struct link tables, gone_tables;
    uint64_t last_id;
    json_t *names; /* of the service's tables */
    int64_t names_as_of;
    uint64_t generation; /* rises as a table is defined or goes, which outdates replies under way */
    struct notes notes;
    struct memory memory;
    struct page_cache pages;
};

static inline struct remote *remote_of(struct db *db) {
    return CONTAINER_OF(db, struct remote, db);
}

static inline bool remote_is_fresh(const struct remote *remote, int64_t as_of) {
    return clock_steady() - as_of < remote->db.traits.cache_time;
}

/* ---- catalog.c ---- */

struct remote_table *catalog_named(struct remote *remote, struct slice name); /* or NULL */
/* ERR_NOT_FOUND if the table has gone. Never waits. */
int catalog_find(struct remote *remote, const struct table *table, struct remote_table **found,
                 struct error *err);
/* Adds an undefined table. Never waits. */
int catalog_add(struct remote *remote, struct slice name, struct remote_table **added,
                struct error *err);
void catalog_remove(struct remote *remote, struct remote_table *entry);
void catalog_outdate(struct remote *remote);
/* What a look-up asks the service for. */
enum inquiry {
    ASK_IF_OLD,   /* the description, if its last answer is old */
    ASK_WITH_TTL, /* and likewise the ttl */
    ASK_ANEW,     /* both, in any case */
};

int catalog_look_up(struct remote *remote, struct slice name, enum inquiry inquiry,
                    struct remote_table **found, struct error *err);
/* catalog_find, after asking the service. */
int catalog_refresh(struct remote *remote, const struct table *table, struct remote_table **found,
                    struct error *err);
/* Replaces `description` with the service's TableDescription. */
int catalog_fetch(struct remote *remote, const char *name, json_t **description, struct error *err);
/* Makes `table`, which it retains, the table that `description` and `ttl` stand for. */
int catalog_install(struct remote_table *entry, struct table *table, json_t *description,
                    struct error *err);
int catalog_list(struct remote *remote, struct error *err); /* brings `names` up to date */
enum table_state description_state(const json_t *description);
const json_t *description_index(const json_t *description, const struct index_definition *index);
void catalog_free(struct remote *remote);

int remote_describe(struct db *db, struct slice name, bool dropped, struct table **table,
                    struct error *err);
int remote_glance(struct db *db, struct slice name, struct table **table, struct error *err);
int remote_list_tables(struct db *db, bool dropped, struct slice after,
                       bool (*visit)(void *context, struct slice name), void *context,
                       struct error *err);
int remote_status(struct db *db, const struct table *table, struct table_status *status,
                  struct error *err);

/* ---- schema.c ---- */

int remote_create_table(struct db *db, struct slice name, const struct table_change *change,
                        struct table **table, struct error *err);
int remote_change_table(struct db *db, const struct table *table, const struct table_change *change,
                        bool dry_run, struct error *err);
int remote_drop_table(struct db *db, const struct table *table, bool only_empty, const void *origin,
                      struct error *err);

/* ---- get.c, query.c ---- */

/* One strongly consistent read or, with BILL_FREE, what was read lately. Replaces `found`. */
int remote_get_one(struct remote *remote, const struct table *table, struct value key,
                   enum billing billing, struct held_row *found, struct error *err);
int remote_get(struct db *db, struct get *gets, size_t count, bool transaction,
               enum billing billing, struct error *err);
int remote_query(struct db *db, const struct query *query, row_visitor *visit, void *context,
                 struct query_result *result, struct error *err);

/* ---- step.c, write.c, batch.c ---- */

/* ERR_FORBIDDEN unless the mount allows it; `what` is such as "an item". */
int remote_check_delete(const struct remote *remote, const char *what, struct error *err);
/* The checks that need no request. */
int remote_check_action(const struct remote *remote, const struct action *action,
                        const struct definition *definition, struct error *err);
int remote_prepare(struct db *db, struct write *write, struct reservation **reservation,
                   struct error *err);
int remote_commit(struct db *db, struct reservation *reservation, struct error *err);
void remote_abandon(struct db *db, struct reservation *reservation);
const void *remote_origin(const struct reservation *reservation);
int remote_write_batch(struct db *db, struct write *write, struct error *err);

/* ---- stream.c ---- */

int remote_stream_span(struct db *db, const struct table *table, struct stream_span *span,
                       struct error *err);
int remote_changes(struct db *db, const struct table *table, enum change_position by,
                   uint64_t position, bool (*visit)(void *context, const struct change *change),
                   void *context, struct error *err);
void change_log_release(struct change_log **log); /* for CLEANUP; accepts NULL */

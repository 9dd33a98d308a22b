/* The tables of a local database: finding them, and their stored descriptions. A "handle" is the
 * `struct table` that a caller holds, which may be out of date. Nothing here waits but for
 * catalog_lock and catalog_await_writers. */
#pragma once

#include "engine/local/state.h"

/* ---- Finding (catalog.c) ---- */

/* These give NULL if there is no such table. */
struct local_table *catalog_by_id(const struct local *local, uint64_t id);
struct local_table *catalog_by_name(const struct local *local, struct slice name, bool dropped);
/* The position in `local->tables` of the first table that is not before this one. */
size_t catalog_position(const struct local *local, struct slice name, bool dropped);

/* ERR_NOT_FOUND if the table has been dropped or, for WRITING, is being dropped. */
int catalog_table(const struct local *local, const struct table *handle, enum direction direction,
                  struct local_table **table, struct error *err);
/* Likewise, and ERR_CONFLICT if its keys are no longer the handle's. */
int catalog_items(const struct local *local, const struct table *handle, enum direction direction,
                  struct local_table **table, struct error *err);
/* The index that holds what `definition` says, or the expiry index for NULL; NULL if none. */
struct local_index *shape_index(const struct shape *shape,
                                const struct index_definition *definition);

/* ---- Changing (catalog.c) ---- */

/* Makes room for one more table, so that catalog_insert cannot fail. */
int catalog_grow(struct local *local, struct error *err);
void catalog_insert(struct local *local, struct local_table *table);
void catalog_detach(struct local *local, struct local_table *table);
/* Frees a table that is not in the catalog, and its stream if no other has it. */
void catalog_free_table(struct local *local, struct local_table *table);
void catalog_unload(struct local *local);

/* Gives `table` the stream with that id, making an empty one if there is none. */
int catalog_attach_stream(struct local *local, struct local_table *table, uint64_t id,
                          struct error *err);

/* Gives `shape` an index, with no id yet, for each that its table's definition calls for. */
int shape_make_indexes(struct shape *shape, struct error *err);
void shape_free(struct shape *shape);

/* The right to change, rename or drop a table. */
struct table_lock {
    struct db *db;
    struct key_lock lock;
};

/* `lock` starts all zero. May wait. */
int catalog_lock(struct local *local, const struct table *handle, struct table_lock *lock,
                 struct local_table **table, struct error *err);
void catalog_unlock(struct table_lock *lock); /* for CLEANUP */
/* Waits up to a second for the table to have no prepared write, then ERR_BUSY. May wait. */
int catalog_await_writers(struct local_table *table, struct error *err);

/* ---- The stored form (description.c) ---- */

/* Reads every table, as of `local->view`. On failure too, catalog_unload frees what was read. */
int catalog_load(struct local *local, struct error *err);
/* The log space that a change to a table with this description needs. */
size_t catalog_log_bytes(const struct table *described);
/* Stages the table's description, and the database's counters. */
void catalog_stage_table(struct local *local, const struct local_table *table);
/* Stages the table's staged tallies. */
void catalog_stage_tallies(struct local *local, const struct local_table *table);

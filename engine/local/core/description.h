/* Saves the catalog in the store and loads it again. Loading reads a few keys for each table,
 * however much it holds. */
#pragma once

#include "engine/local/core/commit.h"

/* Refuses the store of a remote mount, which has the same files but no tables. */
int catalog_check_store(struct store *store, const char *folder, struct error *err);
/* Reads every table of `map`, or the only one that `hold` keeps. That is a view's, or NULL. On
 * failure too, catalog_unload frees what was read. */
int catalog_load(struct catalog *catalog, struct map map, const struct hold *hold,
                 struct error *err);
/* The last name of a table that the catalog has forgotten, or nothing if the past lacks it too.
 * `name` is borrowed until the next write or wait. */
int catalog_forgotten_name(struct map map, uint64_t id, struct slice *name, struct error *err);
/* The log space that a change to a table with this description needs. */
size_t catalog_log_bytes(const struct table *described);
/* Stages the table's description, and the database's last id. */
void catalog_stage_table(struct commit *commit, const struct local_table *table);
void catalog_stage_counters(struct commit *commit);
/* Stages where the records of `stream` start. The rest of its span is read from its last record. */
void stream_stage_head(struct commit *commit, const struct stream *stream,
                       const struct stream_span *span);
/* Stages the mark of an index whose backfill has come as far as `progress`. */
void index_stage_progress(struct commit *commit, const struct local_table *table,
                          const struct local_index *index, const struct buf *progress);

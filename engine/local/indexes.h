/* Index entries. An entry is a function of its item's row alone, so it is written whenever the row
 * is, and can be checked against it. */
#pragma once

#include "engine/local/state.h"

/* Sets the key, item and size of `entry`; false if the index holds nothing for `row`, which may
 * be absent. */
bool entry_locate(struct entry *entry, const struct local_table *table,
                  const struct local_index *index, const struct row *row);
/* Then sets its value. */
void entry_encode(struct entry *entry, const struct local_index *index, const struct row *row);
void entry_free(struct entry *entry);

/* When the item of an expiry entry is past its time, by clock_wall(), and the rest of its key. */
int64_t entry_expiry(struct slice key, struct slice *item);

/* Whether the row at `place` has its entry kept: one that a backfill has yet to reach has not. */
static inline bool index_covers(const struct local_index *index, struct slice place) {
    return !index->backfilling || slice_compare(place, buf_slice(&index->progress)) <= 0;
}

/* Stages what a change of rows does to the index. The table must have been touched. */
void index_stage(struct local *local, struct local_table *table, struct local_index *index,
                 const struct row *old, const struct row *new);
/* Stages the mark of an index whose backfill has come as far as `progress`. */
void index_stage_progress(struct local *local, const struct local_index *index,
                          const struct buf *progress);

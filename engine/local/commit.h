/* Staging one atomic batch, with the counts and stream positions that go with it.
 *
 * A task that has staged anything must not wait before commit_apply or commit_cancel, so there is
 * one commit at a time. Staging cannot fail: commit_apply reports a failed allocation. */
#pragma once

#include "engine/local/layout.h"
#include "engine/local/state.h"

/* Gives up `room`. On failure nothing has changed. */
int commit_apply(struct local *local, struct room *room, struct error *err);
void commit_cancel(struct local *local);
/* Returns once what has been applied may be acknowledged. May wait. */
int commit_acknowledge(struct local *local, struct error *err);
void commit_free(struct commit *commit);

/* An empty buffer to build a value in; `local->commit.key` is the one for its key. */
struct buf *commit_value(struct local *local);
void commit_put(struct local *local, const struct buf *key, const struct buf *value);
void commit_delete(struct local *local, const struct buf *key);
/* Leaves all the keys of `owner` for the upkeep task to delete. */
void commit_discard(struct local *local, uint64_t owner);

/* Makes the `staged` members of the table, its indexes and its stream part of the commit. */
void commit_touch(struct local *local, struct local_table *table);

struct item_change {
    const struct buf *place; /* the row's key in the store */
    struct value key;
    const struct row *old, *new; /* either may be absent */
    bool expired;
};

/* Stages a row, its index entries and, if the item differs, its change record. */
void commit_item(struct local *local, struct local_table *table, const struct item_change *change);

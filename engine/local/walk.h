/* A walk over a range of the store's keys, which can yield and still see one moment.
 *
 *     AUTO_WALK walk = walk_over(store, view, prefix);
 *     TRY(walk_start(&walk, err));
 *     while (walk.more) { ...; TRY(walk_next(&walk, err)); }
 */
#pragma once

#include "engine/local/layout.h"
#include "index/store/store.h"

struct walk {
    struct store *store;
    struct view *view; /* NULL for the present */
    bool reverse;      /* may be set before the start */
    bool more;         /* there is a `key` and a `value`, borrowed until the walk moves */
    struct slice key, value;

    struct buf low, high; /* the range is low <= key < high */
    struct cursor *cursor;
    struct view *own_view;
    size_t effort; /* since the clock was last read */
};

/* The keys that start with the contents of `prefix`, which begins with a varint. */
struct walk walk_over(struct store *store, struct view *view, const struct buf *prefix);
struct walk walk_part(struct store *store, struct view *view, uint64_t owner, enum part part);
void walk_end(struct walk *walk); /* may be called twice */
#define AUTO_WALK CLEANUP(walk_end) struct walk

/* Places around a key, in the store's order. */
enum edge {
    EDGE_BEFORE,
    EDGE_AFTER,
    EDGE_AFTER_ALL, /* after every key that starts with it */
};

/* These narrow the range, from the next walk_start on. */
void walk_from(struct walk *walk, enum edge edge, const struct buf *key);
void walk_until(struct walk *walk, enum edge edge, const struct buf *key);
/* Leaves what comes after `key`, or after all that starts with it, in the walk's direction. */
void walk_past(struct walk *walk, enum edge edge, const struct buf *key);

/* Unless it has a view, a walk must end before the task waits or applies a batch, but for the wait
 * in walk_stroll. */
int walk_start(struct walk *walk, struct error *err);
int walk_next(struct walk *walk, struct error *err);
/* As walk_next, but first yields if the task is overdue. Interruptible. May wait. */
int walk_stroll(struct walk *walk, struct error *err);

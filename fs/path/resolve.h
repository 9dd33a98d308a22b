/* Paths, against a database. All calls may wait, and are free unless they take a `billing`. */
#pragma once

#include "fs/path/path.h"

/* path_step, and then the table that the name stands for, or the key of a cut name. Neither needs
 * to exist. A cut name is looked for among the cut names lately made, and then among the keys that
 * start as it does. */
int path_enter(struct db *db, struct path *path, struct slice name, struct error *err);
/* path_enter for each name of `text`, which `path->name` then points into. */
int path_resolve(struct db *db, struct slice text, struct path *path, struct error *err);

/* The row that the entry `path` shows. It is absent, with no error, if there is no such item or it
 * is outside the range, the filter or the index; .limit, .from and .segment narrow listings only.
 * It holds the whole item. In an index or a projection it has no `text` and a `text_size` of 0. */
int path_read_entry(struct db *db, const struct path *path, enum billing billing,
                    struct held_row *row, struct error *err);

/* What `path`, an entry or a directory, shows of `item`: the item, or a map built in `storage`. */
struct value path_row_item(const struct path *path, struct value item, struct buf *storage);
/* The file of `row` under `path`, which is its entry or a directory that lists it. The text is the
 * row's own, or else it is built in `storage`. These three never wait. */
struct slice path_row_text(const struct path *path, const struct row *row, struct buf *storage);
uint64_t path_row_size(const struct path *path, const struct row *row);

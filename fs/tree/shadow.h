/* Side entries whose name a table or a key has taken since. They give way by becoming NAME~, before
 * anyone can miss them. `table` is NULL for the root. All calls may wait. */
#pragma once

#include "fs/tree/folder.h"

/* Whether the side entry `name`, at the top of `table`, is out of reach. */
int shadow_covers(struct db *db, const struct table *table, struct slice name, bool *covered,
                  struct error *err);
/* Renames those in the directory `place`, or in the whole of `db`. */
int shadows_lift(const struct place *place, struct error *err);
int shadows_lift_all(struct db *db, struct error *err);

/* Modification times that rsync can trust.
 *
 * rsync compares sizes and whole seconds. So changed content gets a later second than any revision
 * of that file that was opened for reading, running ahead of the clock if need be. Past a limit it
 * stays level, and is stamped again as soon as the clock allows. A mount or a snapshot counts as a
 * reading of everything. Files are known here by a number: an item's inode, for one. */
#pragma once

#include "fs/tree/notes.h"

enum { TIME_LEAD_LIMIT = 5 }; /* seconds */

void times_note_read(struct tree *tree, uint64_t file, struct timespec time);
void times_note_removal(struct tree *tree, const struct table *table, struct value key,
                        const struct row *old);
/* The time for content that changes now. `old` is the time that it had, or NULL. */
struct timespec times_choose(struct tree *tree, uint64_t file, const struct timespec *old);
/* The same, with the second stamp if one is needed. `old` may be NULL. Never waits. */
void times_choose_for_item(struct tree *tree, const struct table *table, struct value key,
                           const struct row *old, struct timespec *time);
/* Whether a revision with this second, or a later one, has been read. */
bool times_taken(const struct tree *tree, uint64_t file, struct timespec time);
/* Gives the stamps that are owed, at once. May wait. */
void times_finish(struct tree *tree);

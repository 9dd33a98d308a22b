/* Writing .table.json. `place` is that file's. All calls may wait. */
#pragma once

#include "fs/tree/folder.h"

/* Says whether define would accept `text`. */
int define_check(const struct place *place, struct slice text, struct error *err);
/* Gives the table this definition. `stamp` holds changes to the file's mode, owner and time, and
 * receives the result. `edits`, which may be NULL, go in with it. */
int define(const struct place *place, struct slice text, struct stamp *stamp, struct edits *edits,
           struct error *err);

/* Changes the mode, owner or time of the document at `place`: a definition, or else `item`. */
int document_stamp(const struct place *place, struct value item, const struct stamp *stamp,
                   struct error *err);

/* What becomes of a table's side files when it gets its keys: those at the places of items become
 * items, and directories at the places of partitions become partitions. Nothing here waits. */
#pragma once

#include "fs/tree/side_file.h"

/* Zero all but the first two. */
struct adoption {
    struct edits *edits;
    uint64_t except;    /* a side file that is leaving in the same step, or 0 */
    struct write write; /* its actions; the caller attaches `edits` */

    struct side_ref side;
    struct table keyed; /* the table as it will be */
    struct buf actions, files;
    size_t bytes;
    bool first; /* the table has had no keys before */
};

/* ERR_VALIDATION, naming the file, if one does not fit. Only an undefined table adopts: in any
 * other, a file that would have to be adopted does not fit. */
int adoption_plan(struct adoption *adoption, const struct place *place, const struct table *table,
                  struct definition *definition, struct error *err);
/* Names the file in the error of a write that has failed, and returns its status. */
int adoption_explain(const struct adoption *adoption, struct error *err);
/* Once the write is stored. */
void adoption_finish(const struct adoption *adoption);
void adoption_free(struct adoption *adoption);

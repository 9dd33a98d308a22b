/* Items as rows and columns. The columns are known only once every item has been seen, so the rows
 * wait in a temporary file. */
#pragma once

#include "tools/transfer/scan.h"
#include "tools/transfer/spool.h"

/* All zero is empty. */
struct sheet {
    /* The keys first, an index's before the table's, and then the other attributes by name. Under
     * .select, the attributes that it names, in its order. */
    struct column {
        struct slice name;
        bool is_key;
        struct value cell; /* in the row last read; absent if its item lacks the attribute */
    } * columns;
    size_t column_count, key_count;
    uint64_t row_count;
    bool cut_short; /* more items follow those gathered */

    struct buf names;            /* the body of a map that has every attribute's name */
    size_t *places;              /* for each of those, its column */
    struct buf selected, labels; /* under .select: as expr_add_names gives them, and as text */
    struct spool rows;
};

/* Reads at most `limit` items. The sheet borrows from `scan`. */
int sheet_gather(struct sheet *sheet, struct scan *scan, uint64_t limit, struct error *err);
/* Calls `visit` with the cells of each row in turn. */
int sheet_each_row(struct sheet *sheet, void (*visit)(void *context, const struct sheet *sheet),
                   void *context, struct error *err);
void sheet_free(struct sheet *sheet);

/* Replaces the contents of `text` with a cell's: a string as it is, binary in base64, nothing for
 * an absent attribute, and anything else as JSON. */
struct slice cell_text(struct buf *text, struct value cell);

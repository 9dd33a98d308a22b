/* Items as rows and columns. The columns are known only once every item has been seen, so the rows
 * wait in a temporary file: add all the items, set the columns, and then read the rows. */
#pragma once

#include "engine/expr/expr.h"
#include "engine/table/definition.h"
#include "index/base/spool.h"

enum { COLUMN_LIMIT = 16384 }; /* that of spreadsheets */

/* All zero is empty. */
struct sheet {
    /* The keys first, an index's before the table's, and then the other attributes by name. Under
     * a projection, the parts that it names, in its order; if it takes elements of a list, the
     * items must come unprojected. */
    struct column {
        struct slice name;
        bool is_key;
        struct value cell; /* in the row last read; absent if its item lacks the attribute */
    } *columns;
    size_t column_count, key_count;
    uint64_t row_count;

    struct buf names;            /* the body of a map that has every attribute's name */
    size_t *places;              /* for each of those, its column */
    struct buf selected, labels; /* a projection: as expr_add_paths gives it, and as text */
    struct buf scratch;
    struct spool rows;
};

/* For a caller that can give the items again, to sheet_set_row: counts a row, and keeps none. */
int sheet_add_names(struct sheet *sheet, struct value item, struct error *err);
int sheet_add(struct sheet *sheet, struct value item, struct error *err);
/* Ends the adding. `index` and `projection` may be NULL. The sheet borrows from `definition`. */
int sheet_set_columns(struct sheet *sheet, const struct definition *definition,
                      const struct index_definition *index, const struct expr *projection,
                      struct error *err);
/* Goes back to before the first row, and sets each cell to its column's name. */
int sheet_rewind(struct sheet *sheet, struct error *err);
/* Sets the cells to those of the next row, which must exist. */
int sheet_next_row(struct sheet *sheet, struct error *err);
/* Sets the cells to those of an item that has been added. They borrow from it. */
void sheet_set_row(struct sheet *sheet, struct value item);
/* Appends the present cells as a line of CSV. */
void sheet_add_csv(struct buf *out, struct sheet *sheet);
void sheet_free(struct sheet *sheet);

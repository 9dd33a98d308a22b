#include "tools/transfer/sheet.h"

#include "engine/expr/expr.h"
#include "fs/path/name.h"
#include "tools/transfer/rows.h"

struct gathering {
    struct sheet *sheet;
    struct scan *scan;
    uint64_t limit;
};

/* Takes names off `known` up to `name`, counting in `position` those that come before it. */
static bool seek_name(struct slice *known, struct slice name, size_t *position) {
    struct slice rest = *known;
    struct slice each;
    struct value ignored;
    for (; map_next(&rest, &each, &ignored); *known = rest, ++*position) {
        int order = slice_compare(each, name);
        if (order >= 0)
            return order == 0;
    }
    return false;
}

static int add_names(struct sheet *sheet, struct value item, struct error *err) {
    AUTO_BUF added = {0};
    struct slice known = buf_slice(&sheet->names);
    struct slice name;
    struct value member;
    while (map_next(&item.body, &name, &member)) {
        if (!seek_name(&known, name, &(size_t){0})) {
            map_add(&added, name, (struct value){.type = VALUE_NULL});
            sheet->column_count++;
        }
    }
    if (!added.size)
        return buf_status(&added, err);
    if (sheet->column_count > COLUMN_LIMIT) {
        error_set(err, ERR_LIMIT, "the items have more than %d different attributes", COLUMN_LIMIT);
        error_hint(err, "Choose the columns by adding /.select/a,b,c to the path.");
        return ERR_LIMIT;
    }
    AUTO_BUF before = sheet->names;
    sheet->names = (struct buf){0};
    map_overlay(&sheet->names, value_in(VALUE_M, &before), value_in(VALUE_M, &added));
    TRY(buf_status(&added, err));
    return buf_status(&sheet->names, err);
}

static int add_row(void *context, struct slice line, struct error *err) {
    struct gathering *gathering = context;
    struct sheet *sheet = gathering->sheet;
    sheet->cut_short = sheet->row_count == gathering->limit;
    if (sheet->cut_short)
        return ENOUGH;
    struct value item;
    TRY(scan_parse(gathering->scan, line, &item, err));
    TRY(add_names(sheet, item, err));
    sheet->row_count++;
    return spool_add(&sheet->rows, item.body, err);
}

static size_t key_column(const struct sheet *sheet, struct slice name) {
    size_t column = 0;
    while (column < sheet->key_count && !slice_equal(sheet->columns[column].name, name))
        column++;
    return column;
}

/* A projection may leave a key out. With no rows at all, the keys are the columns. */
static void add_key_columns(struct sheet *sheet, const struct key_schema *keys) {
    const struct slice names[] = {keys->hash.name, keys->sort.name};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].size && key_column(sheet, names[i]) == sheet->key_count &&
            (!sheet->row_count || map_get(value_in(VALUE_M, &sheet->names), names[i]).type))
            sheet->columns[sheet->key_count++] = (struct column){names[i], .is_key = true};
}

static int read_selection(struct sheet *sheet, const struct scan *scan, struct error *err) {
    static const char step[] = "/.select/";
    AUTO_BUF path = {0};
    buf_printf(&path, "/%s", scan->place.below);
    const char *name = strstr(buf_text(&path), step);
    if (!name)
        return buf_status(&path, err);
    name += strlen(step);
    AUTO_BUF text = {0};
    name_unescape(&text, (struct slice){name, strcspn(name, "/")});
    AUTO_EXPR *projection = NULL;
    TRY(buf_status(&text, err));
    TRY(expr_parse(EXPR_PROJECTION, buf_slice(&text), NULL, &projection, err));
    expr_add_names(&sheet->selected, projection);
    return buf_status(&sheet->selected, err);
}

/* A member of a map has a column of its own, named as in "info.rating". */
static int set_selected_columns(struct sheet *sheet, const struct key_schema *keys,
                                struct error *err) {
    AUTO_BUF label = {0};
    struct value names, name;
    for (struct slice rest = buf_slice(&sheet->selected); list_take(&rest, &names);) {
        buf_clear(&label);
        for (size_t i = 0; list_take(&names.body, &name); i++)
            buf_printf(&label, "%s%.*s", i ? "." : "", SLICE_ARG(name.body));
        TRY(buf_status(&label, err));
        list_add(&sheet->labels, value_in(VALUE_S, &label));
    }
    TRY(buf_status(&sheet->labels, err));
    sheet->column_count = value_count(value_in(VALUE_L, &sheet->labels));
    sheet->columns = calloc(sheet->column_count + 1, sizeof *sheet->columns);
    if (!sheet->columns)
        return FAIL_NO_MEMORY(err);
    struct column *column = sheet->columns;
    for (struct slice rest = buf_slice(&sheet->labels); list_take(&rest, &name);)
        *column++ = (struct column){name.body, .is_key = slice_equal(name.body, keys->hash.name) ||
                                                         slice_equal(name.body, keys->sort.name)};
    return OK;
}

int sheet_gather(struct sheet *sheet, struct scan *scan, uint64_t limit, struct error *err) {
    enum { MOST_KEYS = 4 };
    TRY(scan_lines(scan, add_row, &(struct gathering){sheet, scan, limit}, err));
    TRY(read_selection(sheet, scan, err));
    if (sheet->selected.size)
        return set_selected_columns(sheet, &scan->definition->keys, err);
    sheet->columns = calloc(sheet->column_count + MOST_KEYS, sizeof *sheet->columns);
    sheet->places = calloc(sheet->column_count + 1, sizeof *sheet->places);
    if (!sheet->columns || !sheet->places)
        return FAIL_NO_MEMORY(err);
    if (scan->index)
        add_key_columns(sheet, &scan->index->keys);
    add_key_columns(sheet, &scan->definition->keys);
    sheet->column_count = sheet->key_count;
    struct slice names = buf_slice(&sheet->names);
    struct slice name;
    struct value ignored;
    for (size_t i = 0; map_next(&names, &name, &ignored); i++) {
        size_t column = key_column(sheet, name);
        sheet->places[i] = column < sheet->key_count ? column : sheet->column_count++;
        sheet->columns[sheet->places[i]].name = name;
    }
    return OK;
}

static void set_cells(struct sheet *sheet, struct slice item) {
    for (size_t i = 0; i < sheet->column_count; i++)
        sheet->columns[i].cell = NO_VALUE;
    struct slice known = buf_slice(&sheet->names);
    size_t position = 0;
    struct slice name;
    struct value cell;
    while (map_next(&item, &name, &cell) && seek_name(&known, name, &position))
        sheet->columns[sheet->places[position]].cell = cell;
}

static void set_selected_cells(struct sheet *sheet, struct slice item) {
    struct column *column = sheet->columns;
    struct value names, name;
    for (struct slice rest = buf_slice(&sheet->selected); list_take(&rest, &names); column++) {
        column->cell = (struct value){VALUE_M, item};
        while (list_take(&names.body, &name))
            column->cell = map_get(column->cell, name.body);
    }
}

int sheet_each_row(struct sheet *sheet, void (*visit)(void *context, const struct sheet *sheet),
                   void *context, struct error *err) {
    TRY(spool_rewind(&sheet->rows, err));
    for (uint64_t row = 0; row < sheet->row_count; row++) {
        struct slice item;
        TRY(spool_take(&sheet->rows, &item, err));
        (sheet->selected.size ? set_selected_cells : set_cells)(sheet, item);
        visit(context, sheet);
    }
    return OK;
}

void sheet_free(struct sheet *sheet) {
    free(sheet->columns);
    free(sheet->places);
    buf_free(&sheet->names);
    buf_free(&sheet->selected);
    buf_free(&sheet->labels);
    spool_free(&sheet->rows);
}

struct slice cell_text(struct buf *text, struct value cell) {
    buf_clear(text);
    if (cell.type == VALUE_S)
        buf_add_slice(text, cell.body);
    else if (cell.type == VALUE_B)
        text_add_base64(text, cell.body);
    else if (cell.type)
        text_add_line(text, cell, (struct key_names){0});
    return buf_slice(text);
}

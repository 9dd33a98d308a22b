#include "tools/transfer/rows.h"

#include <strings.h>

#include "engine/table/definition.h"
#include "engine/value/number.h"

enum value_type declared_type(const char *text, struct slice *column) {
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text)
        return VALUE_NONE;
    *column = (struct slice){text, colon - text};
    enum value_type type = value_type_named(slice_of(colon + 1));
    return type == VALUE_NULL ? VALUE_NONE : type;
}

/* The cell without the spaces around it. */
static struct slice cell_trim(struct slice cell) {
    while (slice_starts(cell, SLICE(" ")))
        cell = slice_after(cell, 1);
    while (slice_ends(cell, SLICE(" ")))
        cell.size--;
    return cell;
}

bool row_is_blank(struct slice row) {
    struct value cell;
    while (list_take(&row, &cell))
        if (cell_trim(cell.body).size)
            return false;
    return true;
}

static bool find_cell(struct slice row, struct slice name, size_t *position) {
    struct value cell;
    for (*position = 0; list_take(&row, &cell); ++*position)
        if (slice_equal(cell_trim(cell.body), name))
            return true;
    return false;
}

bool row_has(struct slice row, struct slice name) {
    return find_cell(row, name, &(size_t){0});
}

static bool is_word(struct slice cell, struct slice word) {
    return cell.size == word.size && cell.size && strncasecmp(cell.data, word.data, cell.size) == 0;
}

struct slice row_find_word(struct slice row, struct slice word) {
    struct value cell;
    while (list_take(&row, &cell))
        if (is_word(cell_trim(cell.body), word))
            return cell_trim(cell.body);
    return (struct slice){0};
}

static int set_names(struct columns *columns, struct slice header, const struct definition *table,
                     struct error *err) {
    AUTO_BUF distinct = {0};
    struct value name;
    for (size_t i = 0; list_take(&header, &name); i++) {
        name.body = cell_trim(name.body);
        if (!text_is_utf8(name.body))
            return FAIL(err, ERR_VALIDATION, "the header is not UTF-8; save the file as UTF-8");
        list_add(&columns->names, name);
        if (name.body.size)
            map_add(&distinct, name.body, name);
        const struct key_attribute *key =
            name.body.size ? definition_key_named(table, name.body) : NULL;
        columns->types[i] = key ? key->type : VALUE_S;
    }
    TRY(buf_status(&columns->names, err));
    return value_seal(&distinct, VALUE_M, err);
}

int columns_set(struct columns *columns, struct slice header, const struct definition *definition,
                const struct arguments *arguments, struct error *err) {
    size_t count = value_count((struct value){VALUE_L, header});
    if (count > COLUMN_LIMIT)
        return FAIL(err, ERR_VALIDATION, "there are more than %d columns", COLUMN_LIMIT);
    columns->types = calloc(count + 1, sizeof *columns->types);
    if (!columns->types)
        return FAIL_NO_MEMORY(err);
    TRY(set_names(columns, header, definition, err));
    columns->decimal_comma = flag_value(arguments, "decimal-comma");
    const char *flag;
    for (int i = 0; (flag = flag_value_at(arguments, "type", i)); i++) {
        struct slice name = {0};
        enum value_type type = declared_type(flag, &name);
        size_t position;
        if (!find_cell(header, name, &position))
            return FAIL(err, ERR_VALIDATION, "--type %s names no column of the file", flag);
        columns->types[position] = type;
    }
    return OK;
}

bool columns_match(const struct columns *columns, struct slice row) {
    struct slice names = buf_slice(&columns->names);
    struct value name;
    struct value cell;
    while (list_take(&names, &name))
        if (!list_take(&row, &cell) || !slice_equal(name.body, cell_trim(cell.body)))
            return false;
    return row_is_blank(row);
}

/* A cell holds a list, a map or a set as JSON. A set may be a bare array. */
static int read_json(struct columns *columns, enum value_type type, struct slice cell,
                     struct value *value, struct error *err) {
    if (type >= VALUE_SS && slice_starts(cell, SLICE("["))) {
        buf_clear(&columns->cell);
        buf_printf(&columns->cell, "{\"$%s\":%.*s}", value_type_name(type), SLICE_ARG(cell));
        TRY(buf_status(&columns->cell, err));
        cell = buf_slice(&columns->cell);
    }
    TRY(text_parse(cell, (struct text_rules){0}, &columns->member, value, NULL, err));
    if (value->type != type)
        return FAIL(err, ERR_VALIDATION, "the cell holds type %s, not %s",
                    value_type_name(value->type), value_type_name(type));
    return OK;
}

static int read_number(struct columns *columns, struct slice cell, struct buf *body,
                       struct error *err) {
    struct slice number = cell;
    if (columns->decimal_comma) {
        if (memchr(cell.data, '.', cell.size))
            return FAIL(err, ERR_VALIDATION,
                        "with --decimal-comma a number has no point, and this is %.*s",
                        SLICE_ARG(cell));
        buf_clear(&columns->cell);
        for (size_t i = 0; i < cell.size; i++)
            buf_add_byte(&columns->cell, cell.data[i] == ',' ? '.' : cell.data[i]);
        TRY(buf_status(&columns->cell, err));
        number = buf_slice(&columns->cell);
    }
    if (!number_parse(body, number, err))
        return OK;
    error_hint(err, "A number has ASCII digits and signs, and no unit or thousands separator.");
    if (memchr(number.data, ',', number.size))
        error_hint(err, "If the comma marks the decimals, give --decimal-comma.");
    return err->status;
}

/* `*value` holds the cell's text, and receives what it means. */
static int read_cell(struct columns *columns, enum value_type type, struct value *value,
                     struct error *err) {
    if (!text_is_utf8(value->body))
        return FAIL(err, ERR_VALIDATION, "the text is not UTF-8; save the file as UTF-8");
    if (type == VALUE_S)
        return OK;
    struct slice cell = cell_trim(value->body);
    if (type >= VALUE_L)
        return read_json(columns, type, cell, value, err);
    struct buf *body = &columns->member;
    buf_clear(body);
    if (type == VALUE_N)
        TRY(read_number(columns, cell, body, err));
    if (type == VALUE_B && !text_take_base64(body, cell))
        return FAIL(err, ERR_VALIDATION, "\"%.*s\" is not base64", SLICE_ARG(cell));
    if (type == VALUE_BOOL) {
        bool truth = is_word(cell, SLICE("true")) || is_word(cell, SLICE("1"));
        if (!truth && !is_word(cell, SLICE("false")) && !is_word(cell, SLICE("0")))
            return FAIL(err, ERR_VALIDATION, "\"%.*s\" is not true or false", SLICE_ARG(cell));
        buf_add_byte(body, truth);
    }
    *value = value_in(type, body);
    return buf_status(body, err);
}

int columns_read(struct columns *columns, struct slice row, struct buf *body, struct error *err) {
    struct slice names = buf_slice(&columns->names);
    struct value cell;
    buf_clear(body);
    for (size_t i = 0; list_take(&row, &cell); i++) {
        struct value name = NO_VALUE;
        bool named = list_take(&names, &name) && name.body.size;
        if (!(named && columns->types[i] == VALUE_S ? cell.body : cell_trim(cell.body)).size)
            continue;
        if (!named) {
            error_set(err, ERR_VALIDATION, "cell %zu has no column name", i + 1);
            error_hint(err, "Name it in the header, or quote the cell that holds a separator.");
            return ERR_VALIDATION;
        }
        if (read_cell(columns, columns->types[i], &cell, err)) {
            error_prefix(err, "column \"%.*s\": ", SLICE_ARG(name.body));
            return err->status;
        }
        map_add(body, name.body, cell);
    }
    return value_seal(body, VALUE_M, err);
}

void columns_free(struct columns *columns) {
    buf_free(&columns->names);
    buf_free(&columns->cell);
    buf_free(&columns->member);
    free(columns->types);
}

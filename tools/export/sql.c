/* ddbfs sql. The statement runs in the daemon: a SELECT goes to a directory, and a write to .api.
 * It is parsed here too, for the place of a mistake and the order of the columns. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "engine/expr/build.h"
#include "engine/partiql/statement.h"
#include "engine/wire/typed.h"
#include "fs/fuse/control.h"
#include "tools/client/duplex.h"
#include "tools/client/refusals.h"
#include "tools/export/output.h"

struct sql {
    struct scan scan;
    struct slice text;
    struct buf parameters; /* the body of a list */
    struct statement statement;
    const char *top;   /* the directory of the database, or of one table's past */
    int top_fd;        /* for a SELECT */
    struct duplex api; /* for a write */
    struct buf token, item, line;
};

static void sql_free(struct sql *sql) {
    scan_free(&sql->scan);
    statement_free(&sql->statement);
    struct buf *bufs[] = {&sql->parameters, &sql->token, &sql->item, &sql->line};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
}

static const struct index_definition *index_of(const struct sql *sql) {
    return definition_index(sql->scan.definition, buf_slice(&sql->statement.index));
}

static bool is_select(const struct sql *sql) {
    return sql->statement.kind == STATEMENT_SELECT;
}

/* ---- Running ---- */

static void add_request(struct buf *out, const struct sql *sql) {
    buf_add_text(out, "{\"Statement\":");
    text_add_string(out, sql->text);
    const char *before = ",\"Parameters\":[";
    struct value value;
    for (struct slice rest = buf_slice(&sql->parameters); list_take(&rest, &value); before = ",") {
        buf_add_text(out, before);
        typed_add_value(out, value);
    }
    buf_add_text(out, sql->parameters.size ? "]" : "");
    if (!index_of(sql) || index_of(sql)->local)
        buf_add_text(out, ",\"ConsistentRead\":true");
    if (sql->token.size) {
        buf_add_text(out, ",\"NextToken\":");
        text_add_string(out, buf_slice(&sql->token));
    }
    buf_add_byte(out, '}');
}

static int send_piece(const struct sql *sql, struct select_piece *piece, struct error *err) {
    if (ioctl(sql->top_fd, CONTROL_SELECT, piece) == 0)
        return OK;
    if (errno == EACCES) /* such a user cannot read the reason in .errors either */
        return FAIL(err, ERR_ACCESS, "only the mount's owner may run a statement");
    return explain_failure(sql->top, errno, err);
}

/* These two replace the request in `text` with its response. */
static int exchange_select(const struct sql *sql, struct buf *text, struct error *err) {
    struct select_piece piece = {0};
    for (struct slice rest = buf_slice(text); rest.size; rest = slice_after(rest, piece.size)) {
        piece.size = rest.size < sizeof piece.bytes ? rest.size : sizeof piece.bytes;
        memcpy(piece.bytes, rest.data, piece.size);
        TRY(send_piece(sql, &piece, err));
    }
    buf_clear(text);
    do {
        piece.size = 0;
        TRY(send_piece(sql, &piece, err));
        buf_add(text, piece.bytes, piece.size);
    } while (piece.size);
    return buf_status(text, err);
}

static int exchange_write(struct sql *sql, struct buf *text, struct error *err) {
    if (!duplex_write(&sql->api, buf_slice(text)))
        return duplex_explain(&sql->api, err);
    return duplex_read(&sql->api, text, err);
}

static int call(struct sql *sql, json_t **response, struct error *err) {
    AUTO_BUF text = {0};
    add_request(&text, sql);
    TRY(buf_status(&text, err));
    TRY(is_select(sql) ? exchange_select(sql, &text, err) : exchange_write(sql, &text, err));
    TRY(dom_parse(buf_slice(&text), (struct dom_rules){0}, response, err));
    if (!json_object_get(*response, "__type"))
        return OK;
    const json_t *message = json_object_get(*response, "message");
    error_set(err, ERR_VALIDATION, "%.*s",
              SLICE_ARG(json_slice(message ? message : json_object_get(*response, "Message"))));
    const char *hint = json_string_value(json_object_get(*response, "hint"));
    if (hint)
        error_hint(err, "%s", hint);
    return ERR_VALIDATION;
}

static int read_page(struct sql *sql, line_visitor *visit, void *context, struct error *err) {
    AUTO_JSON *response = NULL;
    TRY(call(sql, &response, err));
    const json_t *items = json_object_get(response, "Items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct value item;
        TRY(typed_read_item(json_array_get(items, i), &sql->item, &item, err));
        buf_clear(&sql->line);
        text_add_line(&sql->line, item, key_names_of(&sql->scan.definition->keys));
        TRY(buf_status(&sql->line, err));
        TRY(visit(context, buf_slice(&sql->line), err));
    }
    buf_clear(&sql->token);
    buf_add_slice(&sql->token, json_slice(json_object_get(response, "NextToken")));
    return buf_status(&sql->token, err);
}

static int read_pages(struct scan *scan, line_visitor *visit, void *context, struct error *err) {
    struct sql *sql = CONTAINER_OF(scan, struct sql, scan);
    AUTO_BUF path = {0};
    int status = OK;
    if (!is_select(sql))
        status =
            duplex_open(&sql->api, NULL, join_path(&path, sql->top, ".api/ExecuteStatement"), err);
    else if ((sql->top_fd = open(sql->top, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return explain_failure(sql->top, errno, err);
    for (bool more = true; !status && more; more = sql->token.size)
        status = read_page(sql, visit, context, err);
    if (is_select(sql))
        close(sql->top_fd);
    return duplex_close(&sql->api, status == ENOUGH ? OK : status, err);
}

/* ---- Preparing ---- */

static int read_parameters(struct sql *sql, const struct arguments *arguments, struct error *err) {
    const char *text;
    for (int i = 0; (text = flag_value_at(arguments, "param", i)); i++) {
        struct value value;
        int status =
            text_parse(slice_of(text), (struct text_rules){0}, &sql->item, &value, NULL, err);
        if (status) {
            error_prefix(err, "parameter %d is not JSON: ", i + 1);
            return status;
        }
        list_add(&sql->parameters, value);
    }
    return buf_status(&sql->parameters, err);
}

static int check_place(const struct sql *sql, const char *directory, struct error *err) {
    const struct location *place = &sql->scan.place;
    if (place->table_only)
        return FAIL(err, ERR_VALIDATION,
                    "only one table is mounted at %s, and a statement needs the whole mount",
                    directory);
    if (place->table[0] == '.') /* as .branch with no name, which must not mean the main side */
        return FAIL(err, ERR_VALIDATION, "%s is not a mount, a branch or a moment of one",
                    directory);
    return is_select(sql) ? OK : location_check_writable(place, err);
}

static int find_table(struct sql *sql, const char *directory, struct error *err) {
    struct location *place = &sql->scan.place;
    TRY(location_find(directory, place, err));
    TRY(check_place(sql, directory, err));
    bool one_past = strlen(place->directory) > strlen(place->root) + 1 + strlen(place->table);
    sql->top = one_past ? place->directory : place->root;
    struct slice name = buf_slice(&sql->statement.table);
    AUTO_BUF entry = {0};
    name_add(&entry, &(struct value){VALUE_S, name}, 1, NAME_DIRECTORY);
    if (one_past && slice_equal(buf_slice(&entry), slice_of(place->table)))
        TRY(table_definition(sql->top, NULL, &sql->scan.definition, err));
    else if (!one_past && table_name_valid(name))
        TRY(location_definition(place, buf_text(&entry), &sql->scan.definition, err));
    if (!sql->scan.definition)
        return FAIL(err, ERR_NOT_FOUND, "%s has no table \"%.*s\"", sql->top, SLICE_ARG(name));
    return OK;
}

/* The rows come with their columns' names as attributes. */
static int choose_columns(struct sql *sql, struct error *err) {
    struct path *path = &sql->scan.path;
    if (!sql->statement.columns.size) {
        path->index = index_of(sql);
        return OK;
    }
    path->projection = expr_new(EXPR_PROJECTION);
    struct value name, steps;
    for (struct slice rest = buf_slice(&sql->statement.columns);
         list_take(&rest, &name) && list_take(&rest, &steps);)
        expr_add(path->projection, OP_PATHS, expr_attribute(path->projection, name.body));
    return expr_finish(&path->projection, err);
}

static int ignore_line(void *context, struct slice line, struct error *err) {
    (void)context;
    (void)line;
    (void)err;
    return OK;
}

static int execute(const struct arguments *arguments, const struct export_format *format,
                   struct error *err) {
    CLEANUP(sql_free)
    struct sql sql = {.scan.source = read_pages, .text = slice_of(operand(arguments, 1))};
    TRY(read_parameters(&sql, arguments, err));
    TRY(statement_parse(sql.text, value_in(VALUE_L, &sql.parameters), &sql.statement, err));
    TRY(find_table(&sql, operand(arguments, 0), err));
    TRY(choose_columns(&sql, err));
    if (!is_select(&sql) && !sql.statement.returning.any)
        return read_pages(&sql.scan, ignore_line, NULL, err);
    if (format)
        return export_scan(&sql.scan, format, err);
    uint64_t limit;
    TRY(show_read_limit(arguments, &limit, err));
    return show_scan(&sql.scan, limit, "name fewer columns after SELECT", err);
}

static int run_sql(const struct arguments *arguments) {
    struct error err;
    const char *name = flag_value(arguments, "format");
    const struct export_format *format = NULL;
    if ((name && export_read_format(name, &format, &err)) ||
        show_read_limit(arguments, &(uint64_t){0}, &err))
        return report_usage(arguments, "%s", err.message);
    if (name && flag_value(arguments, "limit"))
        return report_usage(arguments, "--limit is for aligned columns, so not with --format");
    return execute(arguments, format, &err) ? report_error(&err) : EXIT_SUCCESS;
}

const struct command sql_command = {
    .name = "sql",
    .usage = "[FLAG]... DIR STATEMENT",
    .summary = "Run a PartiQL statement in a mount, a branch or the past",
    .examples = "ddbfs sql mnt \"SELECT title, price FROM books WHERE category = 'fiction'\"\n"
                "ddbfs sql mnt 'SELECT * FROM books WHERE price < ?' -p 6 --format csv\n"
                "ddbfs sql mnt \"INSERT INTO books VALUE {'category': 'poems', 'title': 'Odes'}\"",
    .flags =
        (const struct flag[]){
            {"param", 'p', "JSON", "the value of the next ? in the statement"},
            {"format", 0, EXPORT_FORMATS, "print as export does (default: aligned columns)"},
            SHOW_LIMIT_FLAG,
            {0},
        },
    .min_operands = 2,
    .max_operands = 2,
    .run = run_sql,
};

/* ddbfs import: the command line, the choice of table, and the choice of form. */
#include "tools/transfer/import.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine/value/typed.h"
#include "fs/path/name.h"
#include "tools/transfer/rows.h"

static int close_table(struct import *import, int status, struct error *err) {
    struct loader *loader = &import->loader;
    if (!loader->definition)
        return status;
    if (status == ERR_VALIDATION && loader->made && import->keys &&
        strstr(err->message, "ype mismatch"))
        error_hint(err, "A key that is a number is declared with :N, as in --hash year:N.");
    status = loader_close(loader, status, err);
    buf_printf(&import->summary, "Loaded %" PRIu64 " item%s into %s", loader->loaded,
               loader->loaded == 1 ? "" : "s", buf_text(&loader->table));
    if (loader->repeated)
        buf_printf(&import->summary, "; %" PRIu64 " key%s came twice, and the later item stays",
                   loader->repeated, loader->repeated == 1 ? "" : "s");
    buf_add_text(&import->summary, ".\n");
    if (loader->repeated && loader->made && import->keys && !import->keys->keys.sort.type)
        buf_add_text(&import->summary,
                     "If those are different items, make the table anew with --sort KEY.\n");
    return status;
}

static int open_table(struct import *import, const char *table, const struct definition *model,
                      struct error *err) {
    if (import->loader.definition && strcmp(table, buf_text(&import->loader.table)) == 0)
        return loader_check_keys(&import->loader, model, err);
    TRY(close_table(import, OK, err));
    return loader_open(&import->loader, table, model ? model : import->keys, err);
}

int import_use_given_table(struct import *import, struct error *err) {
    if (import->place.table[0])
        return open_table(import, import->place.table, NULL, err);
    return FAIL(err, ERR_VALIDATION, "the file names no table; give one, as in %s/TABLE",
                operand(import->arguments, 0));
}

int import_use_table(struct import *import, struct slice name, const struct definition *model,
                     struct error *err) {
    if (!table_name_valid(name)) {
        error_set(err, ERR_VALIDATION, "\"%.*s\" is no table name: 3 to 255 of A-Za-z0-9_.-",
                  SLICE_ARG(name));
        return error_at_line(err, import->source.line);
    }
    if (!import->place.table[0]) {
        AUTO_BUF table = {0};
        name_add(&table, &(struct value){VALUE_S, name}, 1, NAME_DIRECTORY);
        TRY(buf_status(&table, err));
        return open_table(import, buf_text(&table), model, err);
    }
    if (!import->named.size)
        buf_add_slice(&import->named, name);
    if (slice_equal(name, buf_slice(&import->named)))
        return open_table(import, import->place.table, model, err);
    error_set(err, ERR_VALIDATION, "the file holds a second table, %.*s", SLICE_ARG(name));
    error_hint(err, "Import it into %s, and each table gets its own items.", import->place.root);
    return error_at_line(err, import->source.line);
}

/* JSON under a comment or a Markdown fence would be taken for CSV, and refused as that. */
static int check_preamble(struct source *source, struct error *err) {
    enum { PREAMBLE_LIMIT = 4096 };
    TRY(source_fill(source, PREAMBLE_LIMIT, err));
    struct slice text = source_rest(source);
    uint64_t line = 1;
    for (const char *end;
         text.size && strchr("#/`\r\n", text.data[0]) && (end = memchr(text.data, '\n', text.size));
         line++)
        text = slice_after(text, end - text.data + 1);
    if (!slice_starts(text, SLICE("{")) && !slice_starts(text, SLICE("[")))
        return OK;
    return FAIL(err, ERR_VALIDATION,
                "JSON has no comments or code fences; remove what is above line %" PRIu64, line);
}

/* Whether the first byte that is not white space opens JSON. A file with no such byte is JSON. */
static int is_json(struct source *source, bool *json, struct error *err) {
    for (size_t at = 0; at < ITEM_TEXT_LIMIT; at++) {
        TRY(source_fill(source, at + 1, err));
        struct slice rest = source_rest(source);
        *json = at == rest.size || rest.data[at] == '{' || rest.data[at] == '[';
        if (*json || (unsigned char)rest.data[at] > ' ')
            break;
    }
    return *json ? OK : check_preamble(source, err);
}

static int read_file(struct import *import, const char *path, struct error *err) {
    TRY(source_open(&import->source, path, err));
    buf_clear(&import->named);
    /* An item is told from an envelope by the table's keys, so a table that is known is opened. */
    if (import->place.table[0]) {
        int status = import_use_given_table(import, err);
        if (status != ERR_NOT_FOUND)
            TRY(status);
    }
    bool json = false;
    if (!flag_value(import->arguments, "columns"))
        TRY(is_json(&import->source, &json, err));
    if (json && source_rest(&import->source).size) {
        if (flag_value(import->arguments, "type"))
            fprintf(stderr, "--type is for CSV; the values of this JSON keep their types.\n");
        return import_json(import, err);
    }
    TRY(import_use_given_table(import, err));
    return json ? OK : import_csv(import, err);
}

static int load_file(struct import *import, const char *path, struct error *err) {
    int status = read_file(import, path, err);
    /* What came before a fault is loaded, and a fault in that comes first. */
    struct error earlier;
    if (loader_flush(&import->loader, &earlier)) {
        *err = earlier;
        status = earlier.status;
    }
    if (status)
        error_prefix(err, "%s: ", import->source.name);
    source_close(&import->source);
    return status;
}

static int load_files(struct import *import, struct error *err) {
    const char *target = operand(import->arguments, 0);
    struct location *place = &import->place;
    struct stat file;
    if (stat(target, &file) == 0 && S_ISREG(file.st_mode))
        return FAIL(err, ERR_VALIDATION, "%s is a file; name the table first, and then the files",
                    target);
    TRY(location_find(target, place, err));
    import->loader.clobber = strcmp(place->below, ".clobber") == 0;
    if (place->table[0] == '.' || (place->below[0] && !import->loader.clobber))
        return FAIL(err, ERR_VALIDATION, "%s is neither a mount nor a table", target);
    import->walk = (struct walk){&import->source, text_reader_new(WALK_RULES)};
    import->item_reader = text_reader_new((struct text_rules){.top = VALUE_M, .extra_depth = 2});
    if (!import->walk.reader || !import->item_reader)
        return FAIL_NO_MEMORY(err);
    int status = OK;
    for (int i = 1; !status && i < operand_count(import->arguments); i++)
        status = load_file(import, operand(import->arguments, i), err);
    return close_table(import, status, err);
}

static int read_flags(struct import *import, struct error *err) {
    const struct arguments *arguments = import->arguments;
    const char *type;
    for (int i = 0; (type = flag_value_at(arguments, "type", i)); i++)
        if (!declared_type(type, &(struct slice){0}))
            return FAIL(err, ERR_VALIDATION,
                        "--type takes COLUMN:TYPE, where TYPE is S, N, B, BOOL, L, M, SS, NS or "
                        "BS, not '%s'",
                        type);
    const char *hash = flag_value(arguments, "hash");
    const char *sort = flag_value(arguments, "sort");
    if (!hash)
        return sort ? FAIL(err, ERR_VALIDATION, "--sort needs --hash") : OK;
    AUTO_JSON *json = json_pack("{s:s, s:s*}", "hash", hash, "sort", sort);
    if (!json)
        return FAIL(err, ERR_VALIDATION, "the name of a key must be UTF-8");
    return definition_from_json(json, &import->keys, err);
}

static void import_free(struct import *import) {
    definition_free(&import->keys);
    text_reader_free(&import->walk.reader);
    text_reader_free(&import->item_reader);
    loader_free(&import->loader);
    buf_free(&import->named);
    buf_free(&import->scratch);
    buf_free(&import->summary);
}

static int run_import(const struct arguments *arguments) {
    struct error err;
    CLEANUP(import_free) struct import import = {.arguments = arguments};
    import.loader = (struct loader){.place = &import.place,
                                    .source = &import.source,
                                    .keep_going = flag_value(arguments, "keep-going")};
    if (read_flags(&import, &err))
        return report_usage(arguments, "%s", err.message);
    int status = load_files(&import, &err);
    if (status)
        report_error(&err);
    uint64_t refused = import.loader.refused;
    if (refused)
        buf_printf(&import.summary, "Refused %" PRIu64 " item%s.\n", refused,
                   refused == 1 ? "" : "s");
    bool failed = status || refused;
    fputs(buf_text(&import.summary), failed ? stderr : stdout);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command import_command = {
    .name = "import",
    .usage = "[FLAG]... DIR[/TABLE] FILE...",
    .summary = "Load JSON, DynamoDB JSON, CSV or a NoSQL Workbench model into a mount",
    .examples = "ddbfs import mnt/movies movies.json --hash year:N --sort title\n"
                "ddbfs import mnt/prices prices.csv.gz --hash sku --type price:N\n"
                "ddbfs import mnt model.json\n"
                "ddbfs export mnt/books | ddbfs import other/books -",
    .flags =
        (const struct flag[]){
            {"hash", 0, "KEY", "create the table with this hash key: NAME, NAME:N or NAME:B"},
            {"sort", 0, "KEY", "and with this sort key"},
            {"columns", 0, "A,B,C", "the columns of CSV that has no header"},
            {"type", 0, "COLUMN:TYPE",
             "the type of a CSV column, such as price:N; may be repeated"},
            {"decimal-comma", 0, NULL, "numbers in CSV are written 1234,5"},
            {"keep-going", 'k', NULL, "report each bad item and load the others"},
            {0},
        },
    .min_operands = 2,
    .max_operands = -1,
    .run = run_import,
};

/* .items, .paths, .count and .explain: a directory's query, as a file. */
#include <inttypes.h>

#include "fs/path/resolve.h"
#include "fs/virtual/listing.h"

static struct listing *listing_of(struct virtual_file *file) {
    return CONTAINER_OF(file, struct listing, file);
}

static void add_item(struct listing *listing, struct value item) {
    const struct path *path = listing->file.path;
    struct buf *out = &listing->file.text;
    struct value shown = path_row_item(path, item, &listing->scratch);
    struct key_names names = key_names_of(&path->table->definition->keys);
    if (listing->file.measuring) {
        listing->file.left_out += text_line_size(shown, names) + 1;
    } else {
        text_add_line(out, shown, names);
        buf_add_byte(out, '\n');
    }
    out->failed |= listing->scratch.failed;
}

static void add_path(struct listing *listing, struct value item) {
    const struct table *table = listing->file.path->table;
    struct buf *out = &listing->file.text;
    const struct virtual_host *host = listing->file.host;
    struct buf *path = &listing->scratch;
    buf_clear(path);
    buf_add_byte(path, '/');
    path_add_item(path, slice_of(table->name), key_names_of(&table->definition->keys), item);
    out->failed |= path->failed;
    if (!host->add_absolute(host->context, out, buf_slice(path))) {
        error_set(&listing->failure, ERR_FORBIDDEN,
                  "the items lie outside the bind mount, so the reader has no path to them");
        error_hint(&listing->failure, "Bind their table, or read .items.");
    }
    buf_add_byte(out, '\n');
}

static int fill_items(struct virtual_file *file, struct error *err) {
    listing_of(file)->add_row = add_item;
    return listing_run(listing_of(file), &file->resume, err);
}

static int fill_paths(struct virtual_file *file, struct error *err) {
    struct listing *listing = listing_of(file);
    listing->add_row = add_path;
    TRY(listing_run(listing, &file->resume, err));
    if (listing->failure.status)
        *err = listing->failure;
    return (int)listing->failure.status;
}

static int fill_count(struct virtual_file *file, struct error *err) {
    TRY(listing_run(listing_of(file), &file->resume, err));
    if (!file->more)
        buf_printf(&file->text, "%" PRIu64 "\n", listing_of(file)->totals.count);
    return OK;
}

static int fill_explain(struct virtual_file *file, struct error *err) {
    struct listing *listing = listing_of(file);
    listing->budgeted = true;
    TRY(listing_run(listing, &file->resume, err));
    if (file->more)
        return OK;
    AUTO_BUF next = {0};
    if (listing->last.size)
        path_add_entry_name(&next, file->path, value_in(VALUE_M, &listing->last));
    TRY(buf_status(&next, err));
    struct query query;
    path_query(file->path, &query);
    json_t *json = json_pack("{s:s, s:I, s:I, s:f, s:s?}", "operation",
                             index_is_vector(query.index)                     ? "SearchVectors"
                             : file->path->partition.size || query.hash.count ? "Query"
                                                                              : "Scan",
                             "count", (json_int_t)listing->totals.count, "scanned",
                             (json_int_t)listing->totals.scanned, "capacity", listing->totals.units,
                             "next", next.size ? buf_text(&next) : NULL);
    return virtual_add_json(&file->text, json, err);
}

#define LISTING(filler)                                                                            \
    {.traits.audience = AUDIENCE_LISTERS,                                                          \
     .size = sizeof(struct listing),                                                               \
     .fill = (filler),                                                                             \
     .close = listing_close}

const struct virtual_kind items_file = LISTING(fill_items);
const struct virtual_kind paths_file = LISTING(fill_paths);
const struct virtual_kind count_file = LISTING(fill_count);
const struct virtual_kind explain_file = LISTING(fill_explain);

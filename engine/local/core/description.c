#include "engine/local/core/description.h"

#include <stdio.h>

#include "engine/local/encoding/record.h"

enum { DESCRIPTION_OVERHEAD = 16 * 1024 };
enum phase { PHASE_LIVE, PHASE_DELETING, PHASE_DROPPED };

static struct slice name_of(const struct local_index *index) {
    return index->definition ? slice_of(index->definition->name) : SLICE("");
}

/* ---- Writing ---- */

/* The canonical form of a definition may be a few times as long as its file, and the
 * description that is replaced is kept. */
size_t catalog_log_bytes(const struct table *described) {
    return DESCRIPTION_OVERHEAD + 2 * (4 * described->text.size + described->settings.size);
}

static void add_definition(struct buf *out, const struct table *described) {
    AUTO_BUF canonical = {0};
    if (described->definition)
        definition_add_text(&canonical, described->definition);
    out->failed |= canonical.failed;
    struct slice text = buf_slice(&described->text);
    buf_add_sized(out, buf_slice(&canonical));
    buf_add_sized(out, slice_equal(text, buf_slice(&canonical)) ? SLICE("") : text);
}

void catalog_stage_table(struct commit *commit, const struct local_table *table) {
    const struct schema *schema = &table->schema;
    const struct table *described = schema->described;
    struct buf *out = commit_value(commit);
    enum phase phase = schema->deleting ? PHASE_DELETING : PHASE_LIVE;
    buf_add_varint(out, described->dropped ? PHASE_DROPPED : phase);
    buf_add_sized(out, slice_of(described->name));
    add_definition(out, described);
    buf_add_sized(out, buf_slice(&described->settings));
    const uint64_t numbers[] = {(uint64_t)described->created, (uint64_t)described->changed,
                                described->first_seq,         (uint64_t)schema->dropped_at,
                                schema->final.last,           schema->final.end,
                                (uint64_t)schema->final.time, table->stream->id};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buf_add_varint(out, numbers[i]);
    for (size_t i = 0; i < schema->index_count; i++) {
        buf_add_sized(out, name_of(&schema->indexes[i]));
        buf_add_varint(out, schema->indexes[i].id);
    }
    commit_change(commit, NULL, key_of_number(&commit->key, OWNER_DATABASE, PART_TABLES, table->id),
                  commit_built(commit, out));
    catalog_stage_counters(commit);
}

void catalog_stage_counters(struct commit *commit) {
    struct buf *out = commit_value(commit);
    buf_add_varint(out, commit->catalog->last_id);

    commit_put(commit, key_of_part(&commit->key, OWNER_DATABASE, PART_COUNTERS), out);
}

void stream_stage_head(struct commit *commit, const struct stream *stream,
                       const struct stream_span *span) {
    struct buf *head = commit_value(commit);
    buf_add_varint(head, span->first);
    buf_add_varint(head, span->start);
    buf_add_varint(head, (uint64_t)span->time);
    buf_add_varint(head, (uint64_t)span->since);
    buf_add_varint(head, span->last_break);
    buf_add_varint(head, stream->stopped);
    commit_put(commit, key_of_part(&commit->key, stream->id, PART_HEAD), head);
}

void index_stage_progress(struct commit *commit, const struct local_table *table,
                          const struct local_index *index, const struct buf *progress) {
    commit_change(commit, table, key_of_part(&commit->key, index->id, PART_BACKFILL),
                  commit_built(commit, progress));
}

/* ---- Reading ---- */

struct loader {
    struct catalog *catalog;
    struct map map;
    const struct hold *hold;
};

/* `fields->rest.data` is NULL if the owner has no such part. */
static int read_part(const struct loader *loader, uint64_t owner, enum part part,
                     struct fields *fields, struct error *err) {
    AUTO_BUF key = {0};
    *fields = (struct fields){0};
    return key_get(loader->map, key_of_part(&key, owner, part), &fields->rest, err);
}

static struct stats field_stats(struct fields *fields) {
    uint64_t items = field_number(fields);
    return (struct stats){items, field_number(fields)};
}

static int load_stats(const struct loader *loader, struct local_table *table, struct error *err) {
    struct fields fields;
    TRY(read_part(loader, table->id, PART_STATS, &fields, err));
    if (!fields.rest.data && loader->catalog->incomplete)
        return OK;
    field_number(&fields); /* their date */
    table->old_stats = true;
    table->stats = field_stats(&fields);
    while (fields.rest.size && !fields.bad) {
        uint64_t id = field_number(&fields);
        struct stats stats = field_stats(&fields);
        table->old_stats &= id != table->stream->id;
        if (id == table->stream->id && loader->hold)
            table->schema.final = (struct stream_span){.last = stats.items, .end = stats.bytes};
        for (size_t i = 0; i < table->schema.index_count; i++) {
            if (table->schema.indexes[i].id == id)
                table->schema.indexes[i].stats = stats;
        }
    }
    return fields_status(&fields, "count of items", err);
}

static int load_indexes(const struct loader *loader, struct schema *schema, struct fields *fields,
                        struct error *err) {
    TRY(schema_make_indexes(schema, err));
    while (fields->rest.size && !fields->bad) {
        struct slice name = field_bytes(fields);
        uint64_t id = field_number(fields);
        for (size_t i = 0; i < schema->index_count; i++) {
            if (slice_equal(name_of(&schema->indexes[i]), name))
                schema->indexes[i].id = id;
        }
    }
    for (size_t i = 0; i < schema->index_count; i++) {
        struct local_index *index = &schema->indexes[i];
        struct fields progress;
        fields->bad |= !index->id;
        TRY(read_part(loader, index->id, PART_BACKFILL, &progress, err));
        index->backfilling = progress.rest.data != NULL;
        if (index->backfilling)
            buf_add_slice(&index->progress, progress.rest);
        TRY(buf_status(&index->progress, err));
    }
    return OK;
}

static int load_stream(const struct loader *loader, struct stream *stream, struct error *err) {
    struct fields head;
    TRY(read_part(loader, stream->id, PART_HEAD, &head, err));
    if (!head.rest.data && loader->catalog->incomplete)
        return OK;
    struct stream_span *span = &stream->span;
    span->first = field_number(&head);
    span->last = span->first - 1;
    span->start = span->end = field_number(&head);
    span->time = (int64_t)field_number(&head);
    span->since = (int64_t)field_number(&head);
    span->last_break = head.rest.size ? field_number(&head) : 0;
    stream->stopped = head.rest.size ? field_number(&head) : 0;
    TRY(fields_status(&head, "stream", err));

    AUTO_ITER iter = iter_part(loader->map, stream->id, PART_RECORDS);
    iter.reverse = true;
    TRY(iter_start(&iter, err));
    if (!iter.more)
        return OK;
    struct record last;
    TRY(record_decode(iter.key, iter.value, &last, err));
    span->last = last.change.seq > span->last_break ? last.change.seq : span->last_break;
    span->end = last.change.offset + last.length;
    span->time = last.change.time;
    return OK;
}

static int load_definition(struct table *described, struct fields *fields, struct error *err) {
    struct slice canonical = field_bytes(fields);
    struct slice text = field_bytes(fields);
    buf_add_slice(&described->text, text.size ? text : canonical);
    buf_add_slice(&described->settings, field_bytes(fields));
    TRY(buf_status(&described->text, err));
    TRY(buf_status(&described->settings, err));
    int status = canonical.size ? definition_parse(canonical, &described->definition, err) : OK;
    if (!status && described->definition)
        status = definition_check_quota(described->definition, err);
    if (status && status != ERR_NO_MEMORY)
        return FAIL(err, ERR_CORRUPT, "the stored definition of the table %s is damaged: %s",
                    described->name, err->message);
    return status;
}

static int load_description(const struct loader *loader, struct local_table *table,
                            struct fields *fields, struct error *err) {
    struct schema *schema = &table->schema;
    struct table *described = schema->described = calloc(1, sizeof *described);
    if (!described)
        return FAIL_NO_MEMORY(err);
    uint64_t phase = field_number(fields);
    struct slice name = field_bytes(fields);
    *described =
        (struct table){.references = 1, .id = table->id, .dropped = phase == PHASE_DROPPED};
    memcpy(described->branch, loader->catalog->branch, sizeof described->branch);
    schema->deleting = phase == PHASE_DELETING;
    fields->bad |=
        !table_name_valid(name) || catalog_by_name(loader->catalog, name, described->dropped);
    (void)snprintf(described->name, sizeof described->name, "%.*s", SLICE_ARG(name));
    TRY(load_definition(described, fields, err));
    described->created = (int64_t)field_number(fields);
    described->changed = (int64_t)field_number(fields);
    described->first_seq = field_number(fields);
    schema->dropped_at = (int64_t)field_number(fields);
    schema->final.last = field_number(fields);
    schema->final.end = field_number(fields);
    schema->final.time = (int64_t)field_number(fields);
    described->stream = field_number(fields);
    TRY(catalog_attach_stream(loader->catalog, table, described->stream, err));
    table->lost = loader->hold && !hold_has(loader->hold, table->id);
    if (!table->lost)
        TRY(load_indexes(loader, schema, fields, err));
    TRY(fields_status(fields, "description of a table", err));
    if (!loader->hold) /* a view reads the live streams */
        TRY(load_stream(loader, table->stream, err));
    if (described->dropped || table->lost)
        return OK;
    table->stream->taken = true;
    return load_stats(loader, table, err);
}

static int load_table(const struct loader *loader, struct slice key, struct slice value,
                      struct error *err) {
    TRY(catalog_grow(loader->catalog, err));
    struct local_table *table = calloc(1, sizeof *table);
    if (!table)
        return FAIL_NO_MEMORY(err);
    struct slice id = key_rest(key);
    struct fields fields = {.rest = value, .bad = !slice_take_be64(&id, &table->id)};
    int status = load_description(loader, table, &fields, err);
    if (status)
        catalog_free_table(loader->catalog, table);
    else
        catalog_insert(loader->catalog, table);
    return status;
}

/* What a deletion has replaced is stored whole. */
int catalog_forgotten_name(struct map map, uint64_t id, struct slice *name, struct error *err) {
    AUTO_BUF key = {0};
    struct version last;
    TRY(buf_status(key_of_number(&key, OWNER_DATABASE, PART_TABLES, id), err));
    TRY(version_newest(map, buf_slice(&key), &last, err));
    struct fields fields = {.rest = last.bytes};
    field_number(&fields); /* its phase */
    *name = field_bytes(&fields);
    return OK;
}

/* The value is copied, since the map's storage is used again while the table is loaded. */
static int load_only_table(const struct loader *loader, struct error *err) {
    AUTO_BUF key = {0};
    AUTO_BUF copy = {0};
    struct slice value;
    key_of_number(&key, OWNER_DATABASE, PART_TABLES, loader->hold->only);
    TRY(key_get(loader->map, &key, &value, err));
    buf_add_slice(&copy, value);
    TRY(buf_status(&copy, err));
    return value.data ? load_table(loader, buf_slice(&key), buf_slice(&copy), err) : OK;
}

static int has_part(struct store *store, uint64_t owner, enum part part, bool *has,
                    struct error *err) {
    AUTO_ITER iter = iter_part((struct map){.store = store}, owner, part);
    TRY(iter_start(&iter, err));
    *has = iter.more;
    return OK;
}

int catalog_check_store(struct store *store, const char *folder, struct error *err) {
    bool remote = false, tables = false, history = false;
    TRY(has_part(store, OWNER_DATABASE, PART_REMOTE, &remote, err));
    if (!remote)
        return OK;
    /* Damage can make such a key in a store of format 1, which has no checksums. */
    TRY(has_part(store, OWNER_DATABASE, PART_TABLES, &tables, err));
    TRY(has_part(store, OWNER_HISTORY, PART_TIMELINE, &history, err));
    if (tables || history)
        return OK;
    error_set(err, ERR_VALIDATION,
              "%s is not a store of tables: it holds the side files and settings of a remote mount",
              folder);
    error_hint(err, "To see them, mount the same service at the same folder as before.");
    return ERR_VALIDATION;
}

int catalog_load(struct catalog *catalog, struct map map, const struct hold *hold,
                 struct error *err) {
    const struct loader *loader = &(struct loader){catalog, map, hold};
    struct fields counters;
    TRY(read_part(loader, OWNER_DATABASE, PART_COUNTERS, &counters, err));
    if (counters.rest.data) {
        loader->catalog->last_id = field_number(&counters);

        TRY(fields_status(&counters, "list of tables", err));
    }
    if (hold && hold->only)
        return load_only_table(loader, err);
    AUTO_ITER iter = iter_part(loader->map, OWNER_DATABASE, PART_TABLES);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        TRY(load_table(loader, iter.key, iter.value, err));
        TRY(iter_next(&iter, err));
    }
    return OK;
}

#include "engine/local/catalog.h"

#define WRITER_PATIENCE SECONDS

/* ---- Finding ---- */

/* Ids count up from 1, so they are their own hashes. */
struct local_table *catalog_by_id(const struct local *local, uint64_t id) {
    struct hash_link *link = hash_find(&local->tables_by_id, id);
    return link ? CONTAINER_OF(link, struct local_table, link) : NULL;
}

static int order(const struct local_table *table, struct slice name, bool dropped) {
    const struct table *described = table->shape.described;
    return described->dropped != dropped ? described->dropped - dropped
                                         : slice_compare(slice_of(described->name), name);
}

size_t catalog_position(const struct local *local, struct slice name, bool dropped) {
    size_t low = 0;
    for (size_t high = local->table_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (order(local->tables[middle], name, dropped) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct local_table *catalog_by_name(const struct local *local, struct slice name, bool dropped) {
    size_t at = catalog_position(local, name, dropped);
    return at < local->table_count && !order(local->tables[at], name, dropped) ? local->tables[at]
                                                                               : NULL;
}

int catalog_table(const struct local *local, const struct table *handle, enum direction direction,
                  struct local_table **table, struct error *err) {
    *table = catalog_by_id(local, handle->id);
    if (*table && !(*table)->shape.described->dropped &&
        (direction == READING || !(*table)->shape.deleting))
        return OK;
    table_missing(handle, err);
    return ERR_NOT_FOUND;
}

int catalog_items(const struct local *local, const struct table *handle, enum direction direction,
                  struct local_table **table, struct error *err) {
    TRY(catalog_table(local, handle, direction, table, err));
    const struct definition *now = definition_of(*table);
    if (now == handle->definition ||
        (now && key_schema_equal(&now->keys, &handle->definition->keys)))
        return OK;
    return FAIL(err, ERR_CONFLICT, "the keys of the table %s have changed", handle->name);
}

struct local_index *shape_index(const struct shape *shape,
                                const struct index_definition *definition) {
    for (size_t i = 0; i < shape->index_count; i++) {
        const struct index_definition *own = shape->indexes[i].definition;
        if (own == definition || (own && definition && index_definition_equal(own, definition)))
            return &shape->indexes[i];
    }
    return NULL;
}

/* ---- Changing ---- */

int catalog_grow(struct local *local, struct error *err) {
    struct local_table **tables =
        reallocarray(local->tables, local->table_count + 1, sizeof(struct local_table *));
    if (!tables)
        return FAIL_NO_MEMORY(err);
    local->tables = tables;
    return OK;
}

void catalog_insert(struct local *local, struct local_table *table) {
    const struct table *described = table->shape.described;
    size_t at = catalog_position(local, slice_of(described->name), described->dropped);
    memmove(&local->tables[at + 1], &local->tables[at],
            (local->table_count++ - at) * sizeof(struct local_table *));
    local->tables[at] = table;
    hash_insert(&local->tables_by_id, &table->link, table->id);
}

/* The table's name may have changed since it was added. */
void catalog_detach(struct local *local, struct local_table *table) {
    size_t at = local->table_count - 1;
    while (local->tables[at] != table)
        at--;
    memmove(&local->tables[at], &local->tables[at + 1],
            (--local->table_count - at) * sizeof(struct local_table *));
    hash_remove(&local->tables_by_id, &table->link);
}

void catalog_free_table(struct local *local, struct local_table *table) {
    if (table->stream && !--table->stream->references) {
        hash_remove(&local->streams_by_id, &table->stream->link);
        free(table->stream);
    }
    shape_free(&table->shape);
    buf_free(&table->removed);
    free(table);
}

void catalog_unload(struct local *local) {
    hash_clear(&local->tables_by_id, NULL);
    for (size_t i = 0; i < local->table_count; i++)
        catalog_free_table(local, local->tables[i]);
    free(local->tables);
    hash_clear(&local->streams_by_id, NULL);
}

int catalog_attach_stream(struct local *local, struct local_table *table, uint64_t id,
                          struct error *err) {
    struct hash_link *link = hash_find(&local->streams_by_id, id);
    struct stream *stream =
        link ? CONTAINER_OF(link, struct stream, link) : calloc(1, sizeof *stream);
    if (!stream)
        return FAIL_NO_MEMORY(err);
    if (!link) {
        stream->id = id;
        hash_insert(&local->streams_by_id, &stream->link, id);
    }
    stream->references++;
    table->stream = stream;
    return OK;
}

int shape_make_indexes(struct shape *shape, struct error *err) {
    const struct definition *definition = shape->described->definition;
    if (!definition || shape->described->dropped)
        return OK;
    shape->indexes = calloc(definition->index_count + 1, sizeof *shape->indexes);
    if (!shape->indexes)
        return FAIL_NO_MEMORY(err);
    shape->index_count = definition->index_count + (definition->ttl.size != 0);
    for (size_t i = 0; i < definition->index_count; i++)
        shape->indexes[i].definition = &definition->indexes[i];
    return OK;
}

void shape_free(struct shape *shape) {
    for (size_t i = 0; i < shape->index_count; i++)
        buf_free(&shape->indexes[i].progress);
    free(shape->indexes);
    table_release(&shape->described);
    *shape = (struct shape){0};
}

/* It is the lock of the empty key, which no item has. */
int catalog_lock(struct local *local, const struct table *handle, struct table_lock *lock,
                 struct local_table **table, struct error *err) {
    size_t busy;
    *lock = (struct table_lock){&local->db, {.table = handle->id}};
    int status = keys_lock(&local->db, &lock->lock, 1, &busy, err);
    if (status == ERR_CONFLICT)
        return FAIL(err, ERR_BUSY, "Table is being updated: %s", handle->name);
    TRY(status);
    TRY(catalog_table(local, handle, READING, table, err));
    if ((*table)->shape.deleting)
        return FAIL(err, ERR_BUSY, "Table is being deleted: %s", handle->name);
    return OK;
}

void catalog_unlock(struct table_lock *lock) {
    keys_unlock(lock->db, &lock->lock, 1);
}

int catalog_await_writers(struct local_table *table, struct error *err) {
    int64_t deadline = clock_steady() + WRITER_PATIENCE;
    while (table->writers) {
        if (task_wait(&table->no_writers, deadline, false) == WAKE_DEADLINE && table->writers)
            return FAIL(err, ERR_BUSY, "an item of the table %s is being written",
                        table->shape.described->name);
    }
    return OK;
}

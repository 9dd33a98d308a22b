/* Making, changing and dropping the service's tables. */
#include "engine/remote/step.h"

#define SETTLE_PATIENCE (120 * SECONDS)

static int send(struct remote *remote, const char *operation, const struct table *table,
                json_t *request, struct error *err) {
    AUTO_CALL call = {.operation = operation, .kind = CALL_WRITE};
    if (json_object_set_new(request, "TableName", json_string(table->name))) {
        json_decref(request);
        return FAIL_NO_MEMORY(err);
    }
    return service_call_json(remote->service, &call, request, err);
}

/* Waits until the table is active or, with `description` NULL, gone. The change has been accepted
 * by now, so an interruption must not invite the caller to make it again. */
static int settle(struct remote *remote, const struct table *table, json_t **description,
                  struct error *err) {
    int64_t deadline = clock_steady() + SETTLE_PATIENCE;
    for (unsigned attempts = 0;; attempts++) {
        AUTO_JSON *now = NULL;
        int status = catalog_fetch(remote, table->name, &now, err);
        if (description && description_state(now) == TABLE_ACTIVE)
            json_replace(description, now);
        if (description_state(now) == (description ? TABLE_ACTIVE : TABLE_UNDEFINED) &&
            (!status || status == ERR_NOT_FOUND))
            return OK;
        if (!status || status == ERR_NOT_FOUND)
            status = clock_steady() < deadline ? back_off(attempts, err)
                                               : FAIL(err, ERR_IO, "the table is still changing");
        if (status) {
            err->status = ERR_IO;
            error_hint(err, "The service has accepted the change, and goes on with it.");
            return ERR_IO;
        }
    }
}

/* ---- Changing what the service holds ---- */

struct change_of_table {
    struct remote *remote;
    struct remote_table *entry;
    const struct table *table; /* as it was */
    const struct definition *old, *new;
    json_t *request;     /* the CreateTable for `new` */
    json_t *description; /* after the latest step */
};

static void change_of_table_free(struct change_of_table *change) {
    json_decref(change->request);
    json_decref(change->description);
}

static int update(struct change_of_table *change, json_t *request, struct error *err) {
    TRY(send(change->remote, "UpdateTable", change->table, request, err));
    return settle(change->remote, change->table, &change->description, err);
}

static bool keeps(const struct definition *definition, const struct index_definition *index) {
    const struct index_definition *twin = definition_index(definition, slice_of(index->name));
    return twin && index_definition_equal(index, twin);
}

static int drop_indexes(struct change_of_table *change, struct error *err) {
    for (size_t i = 0; i < change->old->index_count; i++)
        if (!keeps(change->new, &change->old->indexes[i]))
            TRY(update(change,
                       json_pack("{s[{s{ss}}]}", "GlobalSecondaryIndexUpdates", "Delete",
                                 "IndexName", change->old->indexes[i].name),
                       err));
    return OK;
}

static int add_indexes(struct change_of_table *change, struct error *err) {
    for (size_t i = 0; i < change->new->index_count; i++)
        if (!keeps(change->old, &change->new->indexes[i]))
            TRY(update(change,
                       json_pack("{sO s[{so}]}", "AttributeDefinitions",
                                 json_object_get(change->request, "AttributeDefinitions"),
                                 "GlobalSecondaryIndexUpdates", "Create",
                                 index_definition_to_api(change->new, &change->new->indexes[i])),
                       err));
    return OK;
}

/* Copies `member` to `changes` if `new` has it and `old` has it otherwise. */
static int note_difference(json_t *changes, const json_t *old, const json_t *new,
                           const char *member) {
    json_t *value = json_object_get(new, member);
    if (!value || json_equal(value, json_object_get(old, member)))
        return 0;
    return json_object_set(changes, member, value);
}

static int note_index_capacity(const struct change_of_table *change,
                               const struct index_definition *index, json_t *updates) {
    AUTO_JSON *old =
        index_definition_to_api(change->old, definition_index(change->old, slice_of(index->name)));
    AUTO_JSON *new = index_definition_to_api(change->new, index);
    AUTO_JSON *changes = json_pack("{ss}", "IndexName", index->name);
    if (!old || !new || note_difference(changes, old, new, "ProvisionedThroughput"))
        return -1;
    return json_object_size(changes) == 1
               ? 0
               : json_array_append_new(updates, json_pack("{sO}", "Update", changes));
}

static int change_capacity(struct change_of_table *change, struct error *err) {
    AUTO_JSON *old = definition_to_api(change->old);
    AUTO_JSON *changes = json_object();
    AUTO_JSON *updates = json_array();
    int failed = !old || note_difference(changes, old, change->request, "BillingMode") ||
                 note_difference(changes, old, change->request, "ProvisionedThroughput");
    for (size_t i = 0; i < change->new->index_count; i++)
        if (keeps(change->old, &change->new->indexes[i]))
            failed |= note_index_capacity(change, &change->new->indexes[i], updates);
    if (json_array_size(updates))
        failed |= json_object_set(changes, "GlobalSecondaryIndexUpdates", updates);
    if (failed)
        return FAIL_NO_MEMORY(err);
    return json_object_size(changes) ? update(change, json_incref(changes), err) : OK;
}

/* DynamoDB changes neither a stream's view nor the ttl's attribute while they are on. */
static int change_stream(struct change_of_table *change, struct error *err) {
    if (change->old->stream == change->new->stream)
        return OK;
    if (change->old->stream != STREAM_OFF)
        TRY(update(change, json_pack("{s{sb}}", "StreamSpecification", "StreamEnabled", false),
                   err));
    if (change->new->stream == STREAM_OFF)
        return OK;
    return update(change,
                  json_pack("{sO}", "StreamSpecification",
                            json_object_get(change->request, "StreamSpecification")),
                  err);
}

static int switch_ttl(struct change_of_table *change, struct slice name, bool on,
                      struct error *err) {
    if (!name.size)
        return OK;
    AUTO_JSON *attribute = json_of_slice(name);
    TRY(send(change->remote, "UpdateTimeToLive", change->table,
             json_pack("{s{sO sb}}", "TimeToLiveSpecification", "AttributeName", attribute,
                       "Enabled", on),
             err));
    json_replace(&change->entry->ttl, on ? attribute : NULL);
    return OK;
}

static int alter(struct change_of_table *change, struct error *err) {
    json_replace(&change->description, change->entry->description);
    TRY(drop_indexes(change, err));
    TRY(change_capacity(change, err));
    TRY(change_stream(change, err));
    if (!slice_equal(change->old->ttl, change->new->ttl)) {
        TRY(switch_ttl(change, change->old->ttl, false, err));
        TRY(switch_ttl(change, change->new->ttl, true, err));
    }
    return add_indexes(change, err);
}

static int create(struct change_of_table *change, struct error *err) {
    TRY(send(change->remote, "CreateTable", change->table, json_incref(change->request), err));
    TRY(settle(change->remote, change->table, &change->description, err));
    return switch_ttl(change, change->new->ttl, true, err);
}

/* Makes the service hold the table `next`. */
static int define(struct remote *remote, struct remote_table *entry, struct table *next,
                  struct error *err) {
    AUTO_TABLE *table = table_retain(entry->table);
    CLEANUP(change_of_table_free)
    struct change_of_table change = {remote,
                                     entry,
                                     table,
                                     table->definition,
                                     next->definition,
                                     .request = definition_to_api(next->definition)};
    if (!change.request)
        return FAIL_NO_MEMORY(err);
    entry->changing = true;
    int status = change.old ? alter(&change, err) : create(&change, err);
    entry->changing = false;
    catalog_outdate(remote);
    entry->as_of = LONG_AGO;
    entry->ttl_as_of = status ? LONG_AGO : clock_steady();
    return status ? status : catalog_install(entry, next, change.description, err);
}

/* ---- Checks ---- */

static int check_idle(const struct remote_table *entry, struct error *err) {
    return entry->changing ? FAIL(err, ERR_BUSY, "the table is being changed; try again") : OK;
}

static bool has_local_indexes_of(const struct definition *a, const struct definition *b) {
    for (size_t i = 0; i < b->index_count; i++)
        if (b->indexes[i].local && !keeps(a, &b->indexes[i]))
            return false;
    return true;
}

static int check_definition(const struct remote *remote, const struct definition *old,
                            const struct definition *new, struct error *err) {
    if ((new->throughput.read > 0) != (new->throughput.write > 0))
        return FAIL(err, ERR_VALIDATION, "on a service, \"capacity\" needs both read and write");
    if (!old)
        return OK;
    if (!key_schema_equal(&old->keys, &new->keys) || !has_local_indexes_of(old, new) ||
        !has_local_indexes_of(new, old)) {
        error_set(err, ERR_VALIDATION, "a service cannot change a table's keys or local indexes");
        error_hint(err, "Remove the table and make it again.");
        return ERR_VALIDATION;
    }
    for (size_t i = 0; i < old->index_count; i++)
        if (!keeps(new, &old->indexes[i]))
            TRY(remote_check_delete(remote, "an index", err));
    return OK;
}

static int check_change(struct remote *remote, const struct remote_table *entry,
                        const struct table_change *change, struct error *err) {
    TRY(check_idle(entry, err));
    if (change->definition)
        TRY(check_definition(remote, entry->table->definition, change->definition, err));
    struct write *with = change->with;
    if (!with)
        return OK;
    if (with->action_count && (entry->table->definition || !change->definition))
        return FAIL(err, ERR_IN_USE, "the table has been defined meanwhile");
    for (with->done = 0; with->done < with->action_count; with->done++) {
        struct action *action = &with->actions[with->done];
        if (remote_check_action(remote, action, change->definition, err))
            return action_fail(action, err);
    }
    return notes_check(remote, with, err);
}

/* ---- Operations ---- */

/* The service cannot take these with the definition, so the notes that replace the files go in only
 * once every item has. */
static int adopt(struct remote *remote, const struct table *table, struct write *with,
                 const struct table *owner, struct error *err) {
    struct write batch = *with;
    batch.note_count = 0;
    const struct table *given = with->action_count ? with->actions[0].table : NULL;
    for (size_t i = 0; i < with->action_count; i++)
        with->actions[i].table = table;
    int status = remote_write_batch(&remote->db, &batch, err);
    for (size_t i = 0; i < with->action_count; i++)
        with->actions[i].table = given;
    with->done = batch.done;
    return status ? status : notes_apply(remote, with, owner, err);
}

static int apply_change(struct remote *remote, struct remote_table *entry,
                        const struct table_change *change, bool fresh, struct error *err) {
    AUTO_TABLE *old = table_retain(entry->table);
    AUTO_TABLE *new = NULL;
    TRY(table_derive(old, change, &new, err));
    if (change->definition) {
        TRY(define(remote, entry, new, err));
    } else {
        table_release(&entry->table);
        entry->table = table_retain(new);
    }
    int status = change->with ? adopt(remote, new, change->with, fresh ? new : NULL, err) : OK;
    db_notice_table(&remote->db, fresh ? NULL : old, new);
    return status;
}

int remote_create_table(struct db *db, struct slice name, const struct table_change *change,
                        struct table **table, struct error *err) {
    struct remote *remote = remote_of(db);
    struct remote_table *entry;
    int status = catalog_look_up(remote, name, ASK_ANEW, &entry, err);
    if (status != ERR_NOT_FOUND)
        return status ? status
                      : FAIL(err, ERR_IN_USE, "Table already exists: %.*s", SLICE_ARG(name));
    TRY(catalog_add(remote, name, &entry, err));
    status = check_change(remote, entry, change, err);
    if (!status)
        status = apply_change(remote, entry, change, true, err);
    if (status)
        catalog_remove(remote, entry);
    else
        *table = table_retain(entry->table);
    return status;
}

/* `known` may come from the cache, and a change that was made from it must not drop an index that
 * another client has added since. */
static int check_none_missed(const struct definition *known, const struct definition *now,
                             const struct definition *wanted, struct error *err) {
    for (size_t i = 0; known && now && wanted && i < now->index_count; i++) {
        struct slice name = slice_of(now->indexes[i].name);
        if (!definition_index(known, name) && !definition_index(wanted, name))
            return FAIL(err, ERR_CONFLICT,
                        "another client has just added the index %s; repeat the change",
                        now->indexes[i].name);
    }
    return OK;
}

int remote_change_table(struct db *db, const struct table *table, const struct table_change *change,
                        bool dry_run, struct error *err) {
    struct remote *remote = remote_of(db);
    struct remote_table *entry;
    TRY(catalog_refresh(remote, table, &entry, err));
    TRY(check_none_missed(table->definition, entry->table->definition, change->definition, err));
    TRY(check_change(remote, entry, change, err));
    return dry_run ? OK : apply_change(remote, entry, change, false, err);
}

static int check_empty(struct db *db, const struct table *table, struct error *err) {
    struct query query = {.table = table, .count_only = true, .match_limit = 1};
    struct query_result result;
    int status = db_query(db, &query, NULL, NULL, &result, err);
    buf_free(&result.last);
    return !status && result.count ? FAIL(err, ERR_NOT_EMPTY, "the table has items") : status;
}

static int delete_table(struct remote *remote, const struct table *table, bool only_empty,
                        struct error *err) {
    if (only_empty)
        TRY(check_empty(&remote->db, table, err));
    TRY(remote_check_delete(remote, "a table", err));
    TRY(send(remote, "DeleteTable", table, json_object(), err));
    return settle(remote, table, NULL, err);
}

int remote_drop_table(struct db *db, const struct table *table, bool only_empty,
                      struct error *err) {
    struct remote *remote = remote_of(db);
    struct remote_table *entry;
    TRY(catalog_refresh(remote, table, &entry, err));
    TRY(check_idle(entry, err));
    AUTO_TABLE *dropped = table_retain(entry->table);
    entry->changing = true;
    int status = dropped->definition ? delete_table(remote, dropped, only_empty, err) : OK;
    entry->changing = false;
    entry->as_of = LONG_AGO;
    TRY(status);
    catalog_remove(remote, entry);
    db_notice_table(db, dropped, NULL);
    return OK;
}

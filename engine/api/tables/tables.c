/* CreateTable, DescribeTable, DeleteTable and ListTables. */
#include "engine/api/request/request.h"
#include "engine/api/tables/description.h"
#include "engine/api/tables/options.h"
#include "engine/api/tables/policy.h"
#include "engine/api/tables/protection.h"
#include "engine/api/tables/tags.h"
#include "engine/db/backup.h"
#include "engine/wire/names.h"

enum { LIST_LIMIT = 100 };

/* These operations have words of their own for a missing name, so their shapes let it pass. */
#define OWN_TABLE_NAME_FIELD FIELD("TableName", SHAPE_TABLE)

static int require_name(const json_t *input, struct error *err) {
    if (!json_object_get(input, "TableName"))
        return FAIL(err, ERR_VALIDATION,
                    "The parameter 'TableName' is required but was not present in the request");
    return OK;
}

static int first_settings(const struct request *request, enum stream_view view, struct buf *text,
                          bool *precious, struct error *err) {
    AUTO_JSON *settings = settings_new(request->client.region);
    if (!settings)
        return FAIL_NO_MEMORY(err);
    struct streams streams = {0};
    if (view != STREAM_OFF)
        streams_open(&streams, view, 0);
    TRY(settings_set_streams(settings, &streams, err));
    TRY(options_keep(settings, request->input, true, err));
    TRY(tags_add(settings, request->input, err));
    TRY(policy_add_first(request, settings, err));
    json_add_text(text, settings);
    *precious = settings_precious(settings);
    return buf_status(text, err);
}

static int create_table(struct request *request, struct error *err) {
    enum stream_view view;
    AUTO_DEFINITION *requested = NULL;
    AUTO_BUF settings = {0};
    bool precious = false;
    TRY(require_name(request->input, err));
    TRY(requested_stream(request->input, &view, err));
    json_object_del(request->input, "TableStatus"); /* which would make it a description */
    TRY(definition_from_api(request->input, &requested, err));
    TRY(first_settings(request, view, &settings, &precious, err));

    struct definition definition = *requested;
    definition.enforce = request->options->enforce_capacity;
    definition.stream = view == STREAM_OFF ? STREAM_BOTH : view;
    struct table_change change = {
        .definition = &definition, .settings = buf_slice(&settings), .precious = precious};
    struct slice name = arn_table_name(field_text(request->input, "TableName"));
    AUTO_TABLE *table = NULL;
    int status = db_create_table(request->db, name, &change, &table, err);
    if (status == ERR_IN_USE)
        return FAIL(err, ERR_IN_USE, "Table already exists: %.*s", SLICE_ARG(name));
    TRY(status);
    return reply_description(request, "TableDescription", table, TABLE_CREATING, err);
}

static int describe_table(struct request *request, struct error *err) {
    AUTO_TABLE *table = NULL;
    TRY(require_name(request->input, err));
    TRY(request_named_table(request, &table, err));
    return reply_description(request, "Table", table, TABLE_ACTIVE, err);
}

/* A drop records the removal of each item, which DynamoDB's stream does not. So the stream that the
 * API shows ends first, and is put back if the drop fails. */
static int drop_after_stream(struct request *request, const struct table *table, json_t *settings,
                             struct error *err) {
    struct streams streams = settings_streams(table, settings);
    struct stream *enabled = streams_enabled(table, &streams);
    if (!enabled || !db_traits(request->db)->own_streams)
        return db_drop_table(request->db, table, false, err);
    struct stream_span span;
    TRY(db_stream_span_quick(request->db, table, &span, err));
    enabled->last = span.last;
    AUTO_JSON *closed = json_copy(settings);
    TRY(settings_set_streams(closed, &streams, err));
    TRY(settings_save(request, table, closed, NULL, err));
    int status = db_drop_table(request->db, table, false, err);
    struct error ignored;
    if (status)
        (void)settings_save(request, table, settings, NULL, &ignored);
    return status;
}

/* As in DynamoDB, a table with point-in-time recovery leaves a system backup. */
static int drop_after_backup(struct request *request, const struct table *table, json_t *settings,
                             struct error *err) {
    if (!table->definition->recovery_days || db_is_service(request->db))
        return drop_after_stream(request, table, settings, err);
    struct backup backup;
    TRY(db_backup_create(request->db, table, SLICE(""), &backup, err));
    int status = drop_after_stream(request, table, settings, err);
    struct error ignored;
    if (status == ERR_BUSY) /* it has not begun; after another failure it may go on by itself */
        (void)db_backup_remove(request->db, &backup, &ignored);
    return status;
}

int api_table_protected(const struct table *table, bool *is_protected, struct error *err) {
    *is_protected =
        table->service_protects || (table->definition && table->definition->is_protected);
    if (*is_protected || !table->settings.size)
        return OK;
    AUTO_JSON *settings = NULL;
    TRY(settings_load(table, &settings, err));
    *is_protected = settings_protect(settings);
    return OK;
}

static int delete_table(struct request *request, struct error *err) {
    AUTO_TABLE *table = NULL;
    AUTO_JSON *settings = NULL;
    TRY(require_name(request->input, err));
    TRY(request_named_table(request, &table, err));
    TRY(settings_load(table, &settings, err));
    bool is_protected;
    TRY(api_table_protected(table, &is_protected, err));
    if (is_protected)
        return FAIL(err, ERR_VALIDATION,
                    "Resource cannot be deleted as it is currently protected against deletion. "
                    "Disable deletion protection first.");
    TRY(reply_description(request, "TableDescription", table, TABLE_DELETING, err));
    return drop_after_backup(request, table, settings, err);
}

/* A directory that has no definition yet is no table here. A service has none such. */
static bool is_hidden(struct request *request, struct slice name) {
    AUTO_TABLE *table = NULL;
    struct error ignored;
    return db_traits(request->db)->free_reads && request_table(request, name, &table, &ignored);
}

static int list_tables(struct request *request, struct error *err) {
    size_t limit = (size_t)field_integer(request->input, "Limit", LIST_LIMIT);
    AUTO_BUF all = {0};
    TRY(request_table_names(request, false, field_text(request->input, "ExclusiveStartTableName"),
                            &all, err));
    struct value name;
    struct slice last = {0};
    size_t count = 0;
    buf_add_text(request->out, "\"TableNames\":[");
    for (struct slice rest = buf_slice(&all); count <= limit && list_take(&rest, &name);) {
        if (is_hidden(request, name.body) || ++count > limit)
            continue;
        last = name.body;
        reply_next(request->out);
        text_add_string(request->out, last);
    }
    buf_add_byte(request->out, ']');
    if (count > limit)
        reply_json(request->out, "LastEvaluatedTableName", json_of_slice(last));
    return OK;
}

const struct operation table_operations[] = {
    {
        .name = "CreateTable",
        .fields = FIELDS(OWN_TABLE_NAME_FIELD, ATTRIBUTES_FIELD(true), TABLE_OPTION_FIELDS,
                         KEY_SCHEMA_FIELD, UNSUPPORTED_FIELD("GlobalTableSourceArn"),
                         UNSUPPORTED_FIELD("GlobalTableSettingsReplicationMode"),
                         FIELD("GlobalSecondaryIndexes", SHAPE_LIST,
                               .of = EACH(SHAPE_STRUCTURE, .of = global_index_fields)),
                         FIELD("LocalSecondaryIndexes", SHAPE_LIST,
                               .of = EACH(SHAPE_STRUCTURE, .of = local_index_fields)),
                         VECTOR_INDEXES_FIELD("VectorIndexes"),
                         FIELD("Tags", SHAPE_LIST, .of = &tag_shape),
                         FIELD("ResourcePolicy", SHAPE_STRING)),
        .run = create_table,
        .changes_table = true,
    },
    {
        .name = "DescribeTable",
        .fields = FIELDS(OWN_TABLE_NAME_FIELD),
        .run = describe_table,
    },
    {
        .name = "DeleteTable",
        .fields = FIELDS(OWN_TABLE_NAME_FIELD),
        .run = delete_table,
        .changes_table = true,
    },
    {
        .name = "ListTables",
        .fields = FIELDS(FIELD("Limit", SHAPE_INTEGER, .min = 1, .max = LIST_LIMIT),
                         FIELD("ExclusiveStartTableName", SHAPE_NAME)),
        .run = list_tables,
    },
    {0},
};

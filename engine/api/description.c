#include "engine/api/description.h"

#include "engine/api/arn.h"
#include "index/base/task.h"

const struct shape attribute_shape = {
    .kind = SHAPE_STRUCTURE,
    .of = FIELDS(ATTRIBUTE_NAME_FIELD,
                 FIELD("AttributeType", SHAPE_STRING, .required = true, .choices = "B, N, S")),
};

const struct shape key_element_shape = {
    .kind = SHAPE_STRUCTURE,
    .of = FIELDS(ATTRIBUTE_NAME_FIELD,
                 FIELD("KeyType", SHAPE_STRING, .required = true, .choices = "HASH, RANGE")),
};

const struct shape throughput_fields[] = {
    FIELD("WriteCapacityUnits", SHAPE_INTEGER, .required = true, .min = 1),
    FIELD("ReadCapacityUnits", SHAPE_INTEGER, .required = true, .min = 1),
    {0},
};

const struct shape on_demand_fields[] = {
    FIELD("MaxReadRequestUnits", SHAPE_INTEGER, .min = -1),
    FIELD("MaxWriteRequestUnits", SHAPE_INTEGER, .min = -1),
    {0},
};

const struct shape warm_fields[] = {
    FIELD("ReadUnitsPerSecond", SHAPE_INTEGER, .min = 1),
    FIELD("WriteUnitsPerSecond", SHAPE_INTEGER, .min = 1),
    {0},
};

const struct shape stream_fields[] = {
    FIELD("StreamEnabled", SHAPE_BOOLEAN, .required = true),
    FIELD("StreamViewType", SHAPE_STRING,
          .choices = "NEW_IMAGE, OLD_IMAGE, NEW_AND_OLD_IMAGES, KEYS_ONLY"),
    {0},
};

static const struct shape projection_fields[] = {
    FIELD("ProjectionType", SHAPE_STRING, .choices = "ALL, INCLUDE, KEYS_ONLY"),
    FIELD("NonKeyAttributes", SHAPE_LIST, .min = 1, .max = 20,
          .of = EACH(SHAPE_STRING, .min = 1, .max = 255)),
    {0},
};

#define INDEX_FIELDS                                                                               \
    FIELD("IndexName", SHAPE_NAME, .required = true), KEY_SCHEMA_FIELD,                            \
        FIELD("Projection", SHAPE_STRUCTURE, .required = true, .of = projection_fields)

const struct shape local_index_fields[] = {INDEX_FIELDS, {0}};
const struct shape global_index_fields[] = {INDEX_FIELDS, THROUGHPUT_FIELD, SHOWN_RATE_FIELDS, {0}};

/* ---- Options ---- */

/* Adds an empty object if there is no such member. NULL without memory, or if `object` is NULL. */
static json_t *object_member(json_t *object, const char *name) {
    if (!json_object_get(object, name))
        (void)json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static int set_encryption(json_t *settings, const json_t *wanted) {
    json_t *shown = json_object_get(settings, "shown");
    if (!field_true(wanted, "Enabled")) {
        json_object_del(shown, "SSEDescription");
        return 0;
    }
    struct slice key = field_text(wanted, "KMSMasterKeyId");
    json_t *arn = slice_starts(key, SLICE("arn:"))
                      ? json_of_slice(key)
                      : json_sprintf("arn:aws:kms:%s:" ARN_ACCOUNT ":key/%s",
                                     settings_region(settings), key.data ? key.data : "default");
    return json_object_set_new(
        shown, "SSEDescription",
        json_pack("{ss ss so}", "Status", "ENABLED", "SSEType", "KMS", "KMSMasterKeyArn", arn));
}

/* A figure that the request leaves out stays as it is. */
static int set_figures(json_t *shown, const json_t *request, const char *name,
                       const struct shape *fields) {
    const json_t *wanted = json_object_get(request, name);
    if (!wanted)
        return 0;
    json_t *figures = object_member(shown, name);
    int failed = 0;
    for (const struct shape *field = fields; field->name; field++)
        if (json_object_get(wanted, field->name))
            failed |= json_object_set_new(figures, field->name,
                                          json_integer(field_integer(wanted, field->name, 0)));
    return failed;
}

static int set_rates(json_t *shown, const json_t *request) {
    return set_figures(shown, request, "OnDemandThroughput", on_demand_fields) |
           set_figures(shown, request, "WarmThroughput", warm_fields);
}

/* `index` may be NULL. */
static int set_index(json_t *settings, const json_t *index, bool afresh) {
    if (!index)
        return 0;
    json_t *all = object_member(settings, "indexes");
    const char *name = field_text(index, "IndexName").data;
    int failed = afresh && json_object_set_new(all, name, json_object());
    failed |= set_rates(object_member(all, name), index);
    if (!json_object_size(json_object_get(all, name)))
        json_object_del(all, name);
    return failed;
}

static int set_indexes(json_t *settings, const json_t *request, bool creating) {
    const json_t *list = json_object_get(request, creating ? "GlobalSecondaryIndexes"
                                                           : "GlobalSecondaryIndexUpdates");
    int failed = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *each = json_array_get(list, i);
        if (creating) {
            failed |= set_index(settings, each, true);
            continue;
        }
        failed |= set_index(settings, json_object_get(each, "Create"), true);
        failed |= set_index(settings, json_object_get(each, "Update"), false);
        const char *deleted = field_text(json_object_get(each, "Delete"), "IndexName").data;
        if (deleted)
            json_object_del(json_object_get(settings, "indexes"), deleted);
    }
    return failed;
}

int description_set_options(json_t *settings, const json_t *request, bool creating,
                            struct error *err) {
    json_t *shown = json_object_get(settings, "shown");
    json_t *protection = json_object_get(request, "DeletionProtectionEnabled");
    json_t *class = json_object_get(request, "TableClass");
    const json_t *encryption = json_object_get(request, "SSESpecification");
    int failed = set_rates(shown, request) | set_indexes(settings, request, creating);
    if (protection)
        failed |= json_object_set(shown, "DeletionProtectionEnabled", protection);
    if (class)
        failed |=
            json_object_set_new(shown, "TableClassSummary", json_pack("{sO}", "TableClass", class));
    if (encryption)
        failed |= set_encryption(settings, encryption);
    if (json_says(request, "BillingMode", "PAY_PER_REQUEST"))
        failed |= json_object_set_new(
            shown, "BillingModeSummary",
            json_pack("{so}", "LastUpdateToPayPerRequestDateTime", time_json(clock_wall())));
    return failed ? FAIL_NO_MEMORY(err) : OK;
}

int requested_stream(const json_t *request, enum stream_view *view, struct error *err) {
    const json_t *wanted = json_object_get(request, "StreamSpecification");
    *view = stream_view_named(field_text(wanted, "StreamViewType"));
    if (field_true(wanted, "StreamEnabled") && *view == STREAM_OFF)
        return FAIL(err, ERR_VALIDATION,
                    INVALID_PARAMETER
                    "If stream is being enabled, then StreamViewType is required");
    if (!field_true(wanted, "StreamEnabled") && *view != STREAM_OFF)
        return FAIL(err, ERR_VALIDATION,
                    INVALID_PARAMETER
                    "Table is being created or updated with a stream disabled, but StreamViewType "
                    "is specified");
    return OK;
}

/* ---- Describing. As in jansson, these return 0, or -1 without memory. ---- */

static const char *state_name(enum table_state state) {
    static const char *const names[] = {[TABLE_UNDEFINED] = "CREATING",
                                        [TABLE_CREATING] = "CREATING",
                                        [TABLE_ACTIVE] = "ACTIVE",
                                        [TABLE_UPDATING] = "UPDATING",
                                        [TABLE_DELETING] = "DELETING"};
    return names[state];
}

/* What was asked for, but at least what is provisioned, or what DynamoDB gives on demand. */
static json_int_t warm_units(const json_t *json, const char *name, json_int_t provisioned,
                             json_int_t on_demand) {
    json_int_t least = provisioned ? provisioned : on_demand;
    json_int_t wanted = field_integer(json_object_get(json, "WarmThroughput"), name, 0);
    return wanted > least ? wanted : least;
}

/* Terraform takes a table or an index for ready only once its WarmThroughput is ACTIVE. */
static int describe_throughput(json_t *json, enum table_state state) {
    const json_t *rates = json_object_get(json, "ProvisionedThroughput");
    json_int_t read = field_integer(rates, "ReadCapacityUnits", 0);
    json_int_t write = field_integer(rates, "WriteCapacityUnits", 0);
    return json_object_update_new(
        json,
        json_pack("{s{si sI sI} s{sI sI ss}}", "ProvisionedThroughput", "NumberOfDecreasesToday", 0,
                  "ReadCapacityUnits", read, "WriteCapacityUnits", write, "WarmThroughput",
                  "ReadUnitsPerSecond", warm_units(json, "ReadUnitsPerSecond", read, 12000),
                  "WriteUnitsPerSecond", warm_units(json, "WriteUnitsPerSecond", write, 4000),
                  "Status", state_name(state)));
}

struct subject {
    const struct table *table;
    json_t *settings;
    struct table_status status;
    enum table_state state;
};

static int describe_index(json_t *json, const struct subject *subject) {
    const struct definition *definition = subject->table->definition;
    const struct index_definition *index =
        definition_index(definition, field_text(json, "IndexName"));
    const struct index_status *status = &subject->status.indexes[index - definition->indexes];
    int failed = json_object_update_new(
        json, json_pack("{sI sI so}", "IndexSizeBytes", (json_int_t)status->bytes, "ItemCount",
                        (json_int_t)status->items, "IndexArn",
                        settings_arn(subject->table, subject->settings, "/index/", index->name)));
    if (index->local)
        return failed;
    enum table_state state = subject->state == TABLE_UPDATING ? TABLE_ACTIVE : subject->state;
    if (status->backfilling) {
        state = TABLE_CREATING;
        failed |= json_object_set_new(json, "Backfilling", json_true());
    }
    failed |= json_object_set_new(json, "IndexStatus", json_string(state_name(state)));
    json_t *shown = json_object_get(json_object_get(subject->settings, "indexes"), index->name);
    if (shown)
        failed |= json_object_update(json, shown);
    return failed | describe_throughput(json, state);
}

static int describe_indexes(json_t *json, const struct subject *subject) {
    static const char *const kinds[] = {"LocalSecondaryIndexes", "GlobalSecondaryIndexes"};
    int failed = 0;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        const json_t *list = json_object_get(json, kinds[kind]);
        for (size_t i = 0; i < json_array_size(list); i++)
            failed |= describe_index(json_array_get(list, i), subject);
    }
    return failed;
}

/* DynamoDB gives the mode only of a table that has at some time been on demand. */
static int describe_billing(json_t *json) {
    int failed = json_says(json, "BillingMode", "PAY_PER_REQUEST") &&
                 !object_member(json, "BillingModeSummary");
    json_t *summary = json_object_get(json, "BillingModeSummary");
    if (summary)
        failed |= json_object_set(summary, "BillingMode", json_object_get(json, "BillingMode"));
    return failed | json_object_del(json, "BillingMode");
}

static int describe_stream(json_t *json, const struct subject *subject) {
    struct streams streams = settings_streams(subject->table, subject->settings);
    if (!streams_enabled(subject->table, &streams))
        json_object_del(json, "StreamSpecification");
    if (!streams.count)
        return 0;
    const char *label = streams.all[streams.count - 1].label;
    return json_object_update_new(
        json, json_pack("{ss so}", "LatestStreamLabel", label, "LatestStreamArn",
                        settings_arn(subject->table, subject->settings, "/stream/", label)));
}

static json_t *table_id(const struct table *table) {
    uint64_t time = (uint64_t)table->created;
    return json_sprintf("%08x-%04x-4%03x-8%03x-%012jx", (unsigned)time,
                        (unsigned)(time >> 32) & 0xFFFF, (unsigned)(time >> 48) & 0xFFF,
                        (unsigned)(time >> 60), (uintmax_t)table->id & 0xFFFFFFFFFFFF);
}

static json_t *describe(const struct subject *subject) {
    const struct table *table = subject->table;
    AUTO_JSON *json = json_pack(
        "{ss ss so so so sI sI sb}", "TableName", table->name, "TableStatus",
        state_name(subject->state), "TableArn", settings_arn(table, subject->settings, "", ""),
        "TableId", table_id(table), "CreationDateTime", time_json(table->created), "ItemCount",
        (json_int_t)subject->status.items, "TableSizeBytes", (json_int_t)subject->status.bytes,
        "DeletionProtectionEnabled", false);
    if (json_object_update_new(json, definition_to_api(table->definition)) ||
        json_object_update(json, json_object_get(subject->settings, "shown")) ||
        describe_billing(json) || describe_throughput(json, subject->state) ||
        describe_indexes(json, subject) || describe_stream(json, subject))
        return NULL;
    return json_incref(json);
}

int reply_description(struct call *call, const char *name, const struct table *table,
                      enum table_state state, struct error *err) {
    AUTO_JSON *settings = NULL;
    TRY(settings_load(table, &settings, err));
    struct subject subject = {.table = table, .settings = settings};
    TRY(db_status(call->db, table, &subject.status, err));
    subject.state = state == TABLE_ACTIVE ? subject.status.state : state;
    reply_json(call->out, name, describe(&subject));
    return OK;
}

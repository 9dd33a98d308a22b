/* Each line of the input is "Operation BODY", called on a store that starts with one table. Every
 * response must be a JSON object, and no request may be an internal error. A member that is "?"
 * takes the last string that a response gave under its name, such as a ShardIterator. */
#include "engine/api/api.h"
#include "engine/api/request/request.h"
#include "engine/local/local.h"
#include "engine/wire/body.h"
#include "engine/wire/typed.h"
#include "index/task/task.h"
#include "tests/unit/scratch.h"

static const char setup[] =
    "{\"TableName\":\"things\",\"BillingMode\":\"PAY_PER_REQUEST\",\"AttributeDefinitions\":["
    "{\"AttributeName\":\"pk\",\"AttributeType\":\"S\"},"
    "{\"AttributeName\":\"sk\",\"AttributeType\":\"N\"},"
    "{\"AttributeName\":\"tag\",\"AttributeType\":\"S\"}],\"KeySchema\":["
    "{\"AttributeName\":\"pk\",\"KeyType\":\"HASH\"},"
    "{\"AttributeName\":\"sk\",\"KeyType\":\"RANGE\"}],\"LocalSecondaryIndexes\":["
    "{\"IndexName\":\"by_tag\",\"Projection\":{\"ProjectionType\":\"KEYS_ONLY\"},\"KeySchema\":["
    "{\"AttributeName\":\"pk\",\"KeyType\":\"HASH\"},"
    "{\"AttributeName\":\"tag\",\"KeyType\":\"RANGE\"}]}]}";

/* jansson is the reference, within the bounds of both and apart from a BOM. */
static void check_parser(struct slice body) {
    struct error err;
    json_error_t fault = {0};
    AUTO_JSON *own = NULL;
    AUTO_JSON *reference =
        json_loadb(body.size ? body.data : "", body.size, JSON_ALLOW_NUL, &fault);
    if (body_parse(body, 0, &own, &err) == ERR_VALIDATION || slice_starts(body, SLICE("\xEF")) ||
        json_error_code(&fault) == json_error_null_byte_in_key)
        return;
    /* It also passes over a NUL byte after a number or a word. */
    if (body.size && memchr(body.data, 0, body.size))
        CHECK(!own);
    else
        CHECK(json_is_object(reference) ? json_equal(own, reference) : !own);
}

static void remember(json_t *known, json_t *json) {
    for (size_t i = 0; i < json_array_size(json); i++)
        remember(known, json_array_get(json, i));
    EACH_MEMBER(member, json) {
        json_t *value = json_object_iter_value(member);
        if (json_is_string(value))
            json_object_set(known, member_name(member).data, value);
        remember(known, value);
    }
}

static struct slice fill_in(struct buf *storage, struct slice body, const json_t *known) {
    AUTO_JSON *request = json_loadb(body.size ? body.data : "", body.size, 0, NULL);
    bool filled = false;
    EACH_MEMBER(member, request) {
        const char *name = member_name(member).data;
        if (json_says(request, name, "?"))
            filled |= !json_object_iter_set(request, member, json_object_get(known, name));
    }
    if (filled)
        json_add_text(storage, request);
    return filled ? buf_slice(storage) : body;
}

static int call(struct api *api, struct slice operation, struct slice body, json_t *known) {
    struct error err;
    AUTO_BUF filled = {0};
    AUTO_BUF response = {0};
    body = fill_in(&filled, body, known);
    int status =
        api_call(api, &(struct api_request){.operation = operation, .body = body}, &response, &err);
    AUTO_JSON *json = NULL;
    CHECK_OK(body_parse(buf_slice(&response), 0, &json, &err));
    CHECK(!status == !json_object_get(json, "__type"));
    CHECK(api_http_status(status) != 500);
    remember(known, json);
    return status;
}

static int run(void *context, struct error *err) {
    struct slice input = *(struct slice *)context;
    struct scratch scratch = scratch_make();
    struct local_options options = {.retention = 3600 * SECONDS};
    struct db *db;
    struct api *api;
    TRY(local_open(scratch.path, &options, &db, err));
    TRY(api_new(db, &(struct api_options){0}, &api, err));
    AUTO_JSON *known = json_object();
    CHECK(call(api, SLICE("CreateTable"), slice_of(setup), known) == OK);
    while (input.size) {
        struct slice line = slice_take_until(&input, '\n');
        struct slice operation = slice_take_until(&line, ' ');
        check_parser(line);
        call(api, operation, line, known);
    }
    api_free(api);
    TRY(db_close(db, err));
    scratch_remove(&scratch);
    return OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err;
    CHECK_OK(task_main(run, &(struct slice){(const char *)data, size}, &err));
    return 0;
}

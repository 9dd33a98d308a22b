/* One item of a JSON file. The table's hash key tells whether it is plain or typed, and whether it
 * stands bare or in a wrapper, so nothing is guessed from how its other attributes look. */
#include "engine/value/typed.h"
#include "tools/transfer/import.h"

static json_t *container_of(struct value written) {
    bool is_map = written.type == VALUE_M;
    json_t *json = is_map ? json_object() : json_array();
    struct slice name;
    struct value member;
    while (json &&
           (is_map ? map_next(&written.body, &name, &member) : list_take(&written.body, &member))) {
        if (is_map ? json_object_setn_new_nocheck(json, name.data, name.size, json_of(member))
                   : json_array_append_new(json, json_of(member))) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}

json_t *json_of(struct value written) {
    switch (written.type) {
    case VALUE_S:
        return json_stringn_nocheck(written.body.data, written.body.size);
    case VALUE_N:
        return json_integer(0);
    case VALUE_BOOL:
        return json_boolean(written.body.data[0]);
    case VALUE_L:
    case VALUE_M:
        return container_of(written);
    default:
        return json_null();
    }
}

/* Looks for the item in {"PutRequest": {"Item": ...}} or {"Item": ...}. */
static struct value unwrap(struct value document, struct slice hash) {
    struct value request = map_get(document, SLICE("PutRequest"));
    struct value item = map_get(request.type ? request : document, SLICE("Item"));
    if (item.type != VALUE_M || value_count(document) != 1)
        return document;
    /* The table's hash key may itself be called Item. */
    return map_get(document, hash).type && !map_get(item, hash).type ? document : item;
}

static bool is_typed(struct value key) {
    struct slice name;
    struct value content;
    return key.type == VALUE_M && map_next(&key.body, &name, &content) && value_type_named(name);
}

static int fail_keyless(struct value item, struct slice hash, struct error *err) {
    if (item.type != VALUE_M)
        return FAIL(err, ERR_VALIDATION, "an item must be a JSON object");
    if (map_get(item, SLICE("DeleteRequest")).type)
        return FAIL(err, ERR_VALIDATION, "import only adds items, and this is a DeleteRequest");
    error_set(err, ERR_VALIDATION, "the item has no \"%.*s\", which is the table's hash key",
              SLICE_ARG(hash));
    struct slice name;
    struct value member;
    while (map_next(&item.body, &name, &member)) {
        if (map_get(list_get(member, 0), hash).type) {
            error_hint(err, "If the items are under \"%.*s\", take them out with jq first.",
                       SLICE_ARG(name));
            break;
        }
    }
    return ERR_VALIDATION;
}

/* DynamoDB's messages do not say which attribute is at fault. */
static void name_bad_attribute(json_t *item, struct buf *scratch, struct error *err) {
    const char *name;
    json_t *member;
    json_object_foreach(item, name, member) {
        struct error own;
        if (typed_read_value(member, scratch, &(struct value){0}, &own)) {
            *err = own;
            error_prefix(err, "attribute \"%s\": ", name);
            return;
        }
    }
}

static int read_typed(struct import *import, struct value written, struct value *item,
                      struct error *err) {
    AUTO_JSON *json = json_of(written);
    if (!json)
        return FAIL_NO_MEMORY(err);
    if (!typed_read_item(json, &import->scratch, item, err))
        return OK;
    name_bad_attribute(json, &import->scratch, err);
    return err->status;
}

static int read_plain(struct import *import, struct slice text, struct value *item,
                      struct error *err) {
    text_reader_reset(import->item_reader, import->source.line, import->source.column);
    TRY(text_reader_feed(import->item_reader, text, NULL, err));
    *item =
        unwrap(text_reader_value(import->item_reader), import->loader.definition->keys.hash.name);
    return OK;
}

/* `document` was read from `text`, which the source is still at. */
static int load(struct import *import, struct value document, struct slice text,
                struct error *err) {
    struct loader *loader = &import->loader;
    uint64_t line = import->source.line;
    struct slice hash = loader->definition->keys.hash.name;
    struct value item = unwrap(document, hash);
    struct value key = map_get(item, hash);
    int status;
    if (!key.type || is_typed(key)) {
        status = key.type ? read_typed(import, item, &item, err) : fail_keyless(item, hash, err);
        if (status)
            error_at_line(err, line);
    } else if (item.body.data == document.body.data && !memchr(text.data, '\n', text.size)) {
        return loader_add_text(loader, text, line, err);
    } else {
        status = read_plain(import, text, &item, err);
    }
    return status ? loader_refuse(loader, err) : loader_add_item(loader, item, line, err);
}

static int take_item(struct import *import, int (*skip_bad)(struct walk *, struct error *),
                     struct error *err) {
    struct value document;
    size_t size;
    int status = walk_read(&import->walk, SIZE_MAX, &document, &size, err);
    if (status == ERR_VALIDATION && skip_bad(&import->walk, err) == OK)
        return loader_refuse(&import->loader, err);
    TRY(status);
    TRY(load(import, document, (struct slice){source_rest(&import->source).data, size}, err));
    source_take(&import->source, size);
    return OK;
}

static int take_element(void *import, struct error *err) {
    return take_item(import, walk_skip_bad_element, err);
}

int import_items(struct import *import, struct error *err) {
    return walk_array(&import->walk, take_element, import, err);
}

int import_document(struct import *import, struct error *err) {
    return take_item(import, walk_skip_bad_document, err);
}

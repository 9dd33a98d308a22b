/* The request validator. A shape says, as data, what a request or a table's description must look
 * like, and shape_check makes the check that DynamoDB makes before any other. */
#pragma once

#include "engine/json/dom.h"

enum shape_kind {
    SHAPE_STRING,
    SHAPE_NAME,  /* of a table or an index */
    SHAPE_TABLE, /* a table's name or its ARN */
    SHAPE_INTEGER,
    SHAPE_BOOLEAN,
    SHAPE_LIST,
    SHAPE_MAP,
    SHAPE_TABLE_MAP, /* a map whose keys are SHAPE_TABLE */
    SHAPE_STRUCTURE,
};

struct shape {
    const char *name; /* within its structure */
    enum shape_kind kind;
    bool required;
    bool terse;                /* DynamoDB names this member as it is spelled, and not its value */
    bool rate;                 /* a description of an on-demand table leaves it out, or shows 0 */
    int64_t min, max;          /* of a length or an integer; a `max` of 0 is no limit */
    const char *choices;       /* "A, B" */
    const char *newer_choices; /* as DynamoDB's newer validator lists them, if that differs */
    bool in_characters;        /* a table's name is measured so, and not in UTF-16 code units */
    bool first_fault;          /* of a name's faults, only one is reported */
    bool unsupported;          /* ddbfs refuses a request that has this member */
    /* A structure's members, in the order that DynamoDB reports them, up to one with no name; or
     * the one shape of a list's or a map's members. With NULL the members are not looked at. */
    const struct shape *of;
};

#define FIELD(field_name, ...) {.name = (field_name), .kind = __VA_ARGS__}
#define FIELDS(...) ((const struct shape[]){__VA_ARGS__, {0}})
#define EACH(...) (&(const struct shape){.kind = __VA_ARGS__})
#define UNSUPPORTED_FIELD(name) FIELD(name, SHAPE_STRUCTURE, .unsupported = true)

#define TABLE_NAME_FIELD FIELD("TableName", SHAPE_TABLE, .required = true)
#define ATTRIBUTE_NAME_FIELD                                                                       \
    FIELD("AttributeName", SHAPE_STRING, .required = true, .min = 1, .max = 255)
#define KEY_FIELD FIELD("Key", SHAPE_MAP, .required = true)

/* What is being checked. A definition may come from a file and is then stored, so its integers must
 * be whole, its lengths are in bytes, and a member of the wrong type is named. A description is a
 * definition as a service reports it. */
enum shape_subject { SHAPE_OF_REQUEST, SHAPE_OF_DEFINITION, SHAPE_OF_DESCRIPTION };

/* Checks `request` against a structure's `fields`, and removes the members that are null, so that
 * whoever reads it afterwards finds each field either absent or as its shape says.
 * ERR_SERIALIZATION for a wrong type; ERR_VALIDATION lists every broken constraint. */
int shape_check(const struct shape *fields, json_t *request, enum shape_subject subject,
                struct error *err);
/* Whether `text` is among the shape's `choices`. */
bool shape_offers(const struct shape *shape, struct slice text);

/* ---- Reading a checked request. `object` may be NULL. ---- */

/* NULL data if absent. */
static inline struct slice field_text(const json_t *object, const char *name) {
    return json_slice(json_object_get(object, name));
}

static inline bool field_true(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

static inline int64_t field_integer(const json_t *object, const char *name, int64_t absent) {
    const json_t *number = json_object_get(object, name);
    return number ? (int64_t)json_number_value(number) : absent;
}

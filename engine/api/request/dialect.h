/* DynamoDB has two validators, which word the same refusals differently. Which one answers depends
 * on the operation. */
#pragma once

#include "engine/wire/shape.h"

/* All zero is the older one. */
struct dialect {
    bool shape;      /* the newer one checks the members of the request */
    bool values;     /* and its attribute values */
    bool counted;    /* whatever it refuses starts "1 validation error detected" */
    bool together;   /* it leaves several faults of members to the older one */
    bool whole_name; /* it gives every fault of a table's name, and not only the first */
};

#define READ_DIALECT {.shape = true, .values = true}
#define WRITE_DIALECT(...) {.shape = true, .values = true, .counted = true, __VA_ARGS__}

/* shape_check for a request. */
int dialect_check(struct dialect dialect, const struct shape *fields, json_t *request,
                  struct error *err);
/* Returns `status`, which is that of a check made before the table is looked up, and words `err`
 * as the dialect does. */
int dialect_refuse(struct dialect dialect, json_t *request, int status, struct error *err);

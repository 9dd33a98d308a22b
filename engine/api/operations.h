/* A file of operations ends with their table, and that with a row of no name. A new operation is a
 * row there; a new file is listed here and in api.c. */
#pragma once

#include "engine/api/call.h"

extern const struct operation get_operations[];
extern const struct operation write_operations[];
extern const struct operation query_operations[];
extern const struct operation batch_write_operations[];
extern const struct operation transact_write_operations[];
extern const struct operation table_operations[];
extern const struct operation update_table_operations[];
extern const struct operation ttl_operations[];
extern const struct operation tag_operations[];
extern const struct operation account_operations[];
extern const struct operation stream_operations[];

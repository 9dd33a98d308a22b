/* Each operation stands beside the shape of its request, and is listed in api.c. */
#pragma once

#include "engine/api/call.h"

extern const struct operation get_item_operation, batch_get_item_operation,
    transact_get_items_operation;
extern const struct operation put_item_operation, update_item_operation, delete_item_operation;
extern const struct operation batch_write_item_operation, transact_write_items_operation;
extern const struct operation query_operation, scan_operation;
extern const struct operation create_table_operation, describe_table_operation,
    delete_table_operation, list_tables_operation, update_table_operation;
extern const struct operation update_time_to_live_operation, describe_time_to_live_operation;
extern const struct operation tag_resource_operation, untag_resource_operation,
    list_tags_of_resource_operation;
extern const struct operation describe_limits_operation, describe_endpoints_operation,
    describe_continuous_backups_operation;
extern const struct operation list_streams_operation, describe_stream_operation,
    get_shard_iterator_operation, get_records_operation;

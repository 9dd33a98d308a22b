/* The database behind a DynamoDB endpoint. */
#pragma once

#include "engine/db/stream.h"

struct remote_options {
    const char *endpoint, *region, *profile; /* NULL: as the AWS environment and files say */
    bool read_only;
    bool allow_delete; /* of items and tables */
    int64_t cache_time;
    uint64_t scan_budget; /* items that a listing of a table may scan */
    change_measure *measure;
};

/* Makes one call to the service, so that wrong credentials or a wrong endpoint show now.
 * `options->profile` is borrowed until db_close. May wait. */
int remote_open(const struct remote_options *options, struct db **db, struct error *err);

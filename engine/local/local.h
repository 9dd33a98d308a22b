/* The database in a store on this machine. */
#pragma once

#include "engine/db/stream.h"

struct local_options {
    bool read_only;
    bool sync;         /* acknowledge a write only once it is on disk */
    int64_t retention; /* of change records */
    int64_t burst;     /* how long unused capacity is saved up */
    int64_t lag;       /* of eventually consistent reads */
    change_measure *measure;
};

/* Opens the store in `folder`, making it if need be, and resumes its background work. May wait. */
int local_open(const char *folder, const struct local_options *options, struct db **db,
               struct error *err);

struct check_totals {
    uint64_t tables, items, index_entries, records, faults;
};

/* Verifies every item, index entry and change record of a store that no daemon holds, changing
 * nothing. Each fault goes to `report`. Fails only if the store cannot be read, or for lack of
 * memory. May wait. */
int local_check(const char *folder, change_measure *measure,
                void (*report)(void *context, const char *fault), void *context,
                struct check_totals *totals, struct error *err);

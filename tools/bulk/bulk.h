/* Changes many items of a table safely. `update`, `delete`, `undo` and `import` are built on this.
 *
 * The caller gives keys, and a function that says what the item with each key should become. The
 * items are read and written in batches, through the table's .batch file. A write is on condition
 * that the item is still as the function saw it; otherwise the item is read again and the function
 * is called again. The old values are in the undo file before each batch is written. A dry run
 * prints the differences in place of writing them. Memory does not grow with the number of items.
 *
 *   struct bulk bulk = {.function = merge_row, .context = import, .dry_run = dry_run};
 *   for each table:  bulk_open;  bulk_add for each item;  bulk_close
 *   bulk_report;  bulk_free */
#pragma once

#include "engine/table/definition.h"
#include "tools/bulk/undo_file.h"
#include "tools/command/progress.h"

/* One item to change. bulk_add copies the values. */
struct bulk_job {
    struct value key;      /* a map that holds the table's key attributes; others are ignored */
    struct value argument; /* anything that the function needs, or NO_VALUE */
    struct value file;     /* the mode and owner for an item that is added, or NO_VALUE */
    uint64_t origin;       /* for the caller's messages, such as a line number */
    /* `key` is the whole item as it was lately read, so the first try need not read it. */
    bool key_is_item;
    /* There is probably no such item, so the first try need not read it. */
    bool likely_absent;
    bool lenient; /* as in struct bulk, for this item alone */
};

/* A function returns one of these, in place of a status, to leave the item alone. */
enum {
    BULK_SKIP = -2,  /* it is counted as `skipped` */
    BULK_LATER = -3, /* it is not counted, as the caller will add it again */
};

/* The flags that every command built on this has, as rows of struct flag. */
#define BULK_FLAGS                                                                                 \
    {"dry-run", 'n', NULL, "show what would change, and change nothing"},                          \
        {"undo-file", 0, "FILE",                                                                   \
         "save the old values in this new file, not in ~/.local/state/ddbfs"}

/* Sets `*wanted` to what `present` should become. Either is NO_VALUE for no item. `*wanted` starts
 * as `present`, and may point into the job or into `storage`, which is empty. The function may be
 * called several times for one job. An error refuses this item. */
typedef int bulk_function(void *context, const struct bulk_job *job, struct value present,
                          struct buf *storage, struct value *wanted, struct error *err);

struct bulk_counts {
    uint64_t added, changed, deleted;
    uint64_t unchanged; /* already as wanted */
    uint64_t skipped, refused;
};

/* Give the settings, and zero the rest. */
struct bulk {
    bulk_function *function;
    /* Told of each item that the function or the table refuses, with the reason in `err`. Returns
     * OK to go on, or a status to stop: the jobs before this one are still done. If NULL, the first
     * few reasons are printed with the items' paths, and the work goes on. */
    int (*refused)(void *context, const struct bulk_job *job, struct error *err);
    void *context;
    bool dry_run;
    /* Keys may come again, so a dry run must remember what each item would have become. That takes
     * a temporary file, and some memory for each item. */
    bool repeats;
    /* If not NULL, the tables are in this database, as for a struct location. It is the caller's
     * own, so no old values are saved. */
    struct db *db;
    /* In a table with a version attribute, each change raises the stored version by one, whatever
     * the function says, and a new item starts at 1 unless it has one. This turns that off. */
    bool verbatim;
    bool lenient;          /* admit an index key of the wrong type, as .clobber does */
    const char *steps;     /* may be NULL: "/.if/EXPR" steps that every write goes through */
    struct undo_file undo; /* `undo.chosen` may be set */
    /* `progress.total` may be set to the number of jobs, or `progress.part` as the work goes on. */
    struct progress progress;

    /* Results, over all tables. In a dry run they say what would be done. */
    struct bulk_counts counts;
    /* The open table's, or NULL. */
    const struct definition *definition;

    struct bulk_table *table;
};

/* Opens the table in `directory`, which is an absolute path. `definition` must outlive bulk_close.
 * In a dry run the table need not exist, if `exists` is false: then it has no items. */
int bulk_open(struct bulk *bulk, const char *directory, const struct definition *definition,
              bool exists, struct error *err);
/* Queues a job, and does the queue when it is full, so an error may be an earlier job's. A key may
 * come again, and its jobs are then done in order. After an error the queue is empty. */
int bulk_add(struct bulk *bulk, const struct bulk_job *job, struct error *err);
/* Does the jobs that are queued. */
int bulk_flush(struct bulk *bulk, struct error *err);
/* Closes the table, if one is open, after a bulk_flush if `status` is OK. Returns the status. */
int bulk_close(struct bulk *bulk, int status, struct error *err);

/* Prints the counts that are not 0 as a sentence, such as "Changed 3 items; 1 was already so.",
 * and then undo_file_print. `skipped` ends the clause for that count, as in "no longer matched". */
void bulk_report(const struct bulk *bulk, const char *skipped, FILE *out);
void bulk_free(struct bulk *bulk);

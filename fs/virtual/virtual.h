/* The contents of the virtual files: .help, .items, .paths, .count, .explain, .status, .errors,
 * .stream, .since/SEQ, .import, .transact and .api/OPERATION. Nothing here knows FUSE, and the
 * caller records refusals. All calls may wait, but for virtual_traits. */
#pragma once

#include "engine/api/api.h"
#include "engine/db/branch.h"
#include "engine/db/stream.h"
#include "fs/path/path.h"
#include "index/base/stash.h"

/* What a virtual file needs of the mount. */
struct virtual_host {
    struct db *db; /* the volume's, in a snapshot, a past moment or a branch */
    struct api *api;
    struct stash_pool *stashes;
    /* The file is opened for a stat, or just after one. Both may use what a service has sent within
     * the cache's time, so that it is paid for once. */
    bool follows_stat;
    bool write_only; /* nobody can read what the file answers */
    void *context;
    /* Appends the absolute path that the opener has for `path`, which starts with a slash and lies
     * in `db`. False if the opener has none, since it sees only another part of the mount. */
    bool (*add_absolute)(void *context, struct buf *out, struct slice path);
    /* Takes the mount's place off the front of an absolute path. False if it is not there. */
    bool (*take_root)(void *context, struct slice *path);
    /* Whether the reader may see an item with this file attrs, if not NULL. The others are left
     * out. */
    bool (*admits)(void *context, const struct file_attrs *attrs);
    /* Told of each item that a transaction has deleted, after the commit. May wait. */
    void (*deleted)(void *context, const struct table *table, struct value key);
    /* Told, if not NULL, of a failure that stops a .batch, though the write itself succeeds. */
    void (*failed)(void *context, const struct error *err);
    /* Sets how many bytes the file holds in memory; ERR_LIMIT if the mount has no room for them. */
    int (*hold)(void *context, size_t bytes, struct error *err);
    const struct meta_rules *merge_rules; /* for .diff and .conflicts */
    /* How many side files the table holds, for .status. May wait. */
    int (*count_side_files)(void *context, const struct table *table, uint64_t *count,
                            struct error *err);
};

struct virtual_traits {
    bool writable; /* it takes requests, ignores offsets and cannot seek */
    bool sized;    /* it is a log: its size is known without reading it, and only grows */
    /* Who may use it under allow_other: anyone, whoever may list its directory, or the mount's
     * owner alone, if it shows or changes what `admits` does not guard. */
    enum { AUDIENCE_ALL, AUDIENCE_LISTERS, AUDIENCE_OWNER } audience;
};

struct virtual_traits virtual_traits(const struct path *path);

/* Any other file holds one answer, which stays the same for as long as it is open. */
static inline bool virtual_is_answer(const struct path *path) {
    return !virtual_traits(path).writable && !virtual_traits(path).sized;
}

/* The error for a change to a file that is not writable. */
static inline int virtual_read_only(struct error *err) {
    return FAIL(err, ERR_READ_ONLY, "this file can only be read");
}

/* Checks that the file exists. For a sized file, `start` receives the place in the table's stream
 * at which it begins now: trimming moves that, but a reader keeps the one it opened. Otherwise 0.
 * ERR_TRIMMED for a .since outside the records kept. */
int virtual_find(const struct virtual_host *host, const struct path *path, uint64_t *start,
                 struct error *err);
/* The size of a sized file that begins at `start`, and the clock_wall() time of its last change. */
int virtual_extent(const struct virtual_host *host, const struct path *path, uint64_t start,
                   uint64_t *size, int64_t *time, struct error *err);
/* unlink(2): ERR_FORBIDDEN, unless the file stands for something that is stored. */
int virtual_remove(const struct virtual_host *host, const struct path *path, struct error *err);

/* An open file. One call at a time. `host` and `path` must outlive it. What is read is charged
 * once, with BILL_DELAY. The open itself does no work. */
struct virtual_file;

int virtual_open(const struct virtual_host *host, const struct path *path, uint64_t start,
                 struct virtual_file **file, struct error *err);
/* `bytes` is borrowed until the next call or wait, and is shorter than `size` only at the end of
 * the file or of the replies. A read that has failed can be made again. */
int virtual_read(struct virtual_file *file, uint64_t offset, size_t size, struct slice *bytes,
                 struct error *err);
/* How many bytes of replies a writable file has ready. Never waits. */
size_t virtual_unread(const struct virtual_file *file);
/* Takes all of `bytes` or fails, but for a signal: then it takes none, with ERR_INTERRUPTED, or
 * cuts `bytes` to what it has taken. Whatever can be refused is refused here, since shells hear
 * only this call: a transaction is prepared at its closing bracket, .import has stored each whole
 * line by the time it returns, and an API request runs at its closing brace. An API request that
 * the service refuses is no failure here: its answer is there to be read. */
int virtual_write(struct virtual_file *file, struct slice *bytes, struct error *err);
/* A descriptor is closed or synced: commits what is whole. What stops short is an error only if
 * `final`, and more may follow either way. */
int virtual_flush(struct virtual_file *file, bool final, struct error *err);
/* The text that has been written and stops short. Borrowed until the next call. Never waits. */
struct slice virtual_unstored(struct virtual_file *file);
/* Drops what has not been committed. Accepts NULL. */
void virtual_close(struct virtual_file *file);

/* ---- For a file that is an answer ---- */

struct answer_size {
    uint64_t known; /* it has at least this many bytes */
    bool whole;     /* and no more */
};

/* Fixes the answer's moment, and makes its first bytes. */
int virtual_begin(struct virtual_file *file, struct error *err);
/* Makes and keeps the first few megabytes, while memory is plentiful. They are charged as read, and
 * then need no pass of their own to be measured. */
int virtual_read_ahead(struct virtual_file *file, struct error *err);
/* Finds the answer's size, which in a store is free. A service charges for it, and gets only a few
 * requests unless the size is wanted `at_any_cost`. */
int virtual_measure(struct virtual_file *file, bool at_any_cost, struct error *err);
struct answer_size virtual_size(const struct virtual_file *file); /* never waits */

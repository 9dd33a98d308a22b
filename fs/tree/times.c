#include "fs/tree/times.h"

struct read_time {
    struct memo memo;
    time_t second;
    bool owed; /* a restamp is waiting */
};

struct restamp {
    struct link link;
    struct table *table;
    struct buf key;
};

static time_t present_second(void) {
    return clock_wall() / SECONDS;
}

void times_note_read(struct tree *tree, uint64_t file, struct timespec time) {
    time_t lead = time.tv_sec - present_second();
    if (lead < 0 || lead > TIME_LEAD_LIMIT + 1)
        return; /* no new revision can get that second */
    const struct read_time *before = recent_find(&tree->read_times, file);
    if (before && before->second >= time.tv_sec)
        return;
    bool owed = before && before->owed;
    struct read_time *read = recent_add(&tree->read_times, file, sizeof(*read));
    if (read)
        *read = (struct read_time){read->memo, time.tv_sec, owed};
}

bool times_taken(const struct tree *tree, uint64_t file, struct timespec time) {
    const struct read_time *read = recent_find(&tree->read_times, file);
    return read && read->second >= time.tv_sec;
}

/* A time that runs ahead does not say when it was given, so it may be from before `all_read_at`. */
static void note_replaced(struct tree *tree, uint64_t file, struct timespec time) {
    struct timespec all_read = timespec_of(tree->all_read_at);
    bool before = time.tv_sec == all_read.tv_sec && time.tv_nsec <= all_read.tv_nsec;
    bool ahead = time.tv_sec > all_read.tv_sec &&
                 time.tv_sec <= all_read.tv_sec + TIME_LEAD_LIMIT && time.tv_nsec == 0;
    if (before || ahead)
        times_note_read(tree, file, time);
}

/* An item has another inode number in a table that has been made again, but the same path. */
static uint64_t path_number(const struct table *table, struct value key) {
    return hash_bytes(hash_bytes(0, slice_of(table->name)), key.body);
}

static void pass_on(struct tree *tree, uint64_t from, uint64_t to) {
    const struct read_time *read = recent_find(&tree->read_times, from);
    if (read)
        times_note_read(tree, to, (struct timespec){read->second, 0});
}

void times_note_removal(struct tree *tree, const struct table *table, struct value key,
                        const struct row *old) {
    uint64_t file = item_inode(table, key.body);
    note_replaced(tree, file, old->stamp.time);
    pass_on(tree, file, path_number(table, key));
}

struct timespec times_choose(struct tree *tree, uint64_t file, const struct timespec *old) {
    if (old)
        note_replaced(tree, file, *old);
    struct timespec now = timespec_of(clock_wall());
    const struct read_time *read = recent_find(&tree->read_times, file);
    if (!read || read->second < now.tv_sec)
        return now;
    time_t latest = now.tv_sec + TIME_LEAD_LIMIT;
    return (struct timespec){read->second < latest ? read->second + 1 : latest, 0};
}

static void restamp_item(struct tree *tree, const struct restamp *restamp) {
    uint64_t file = item_inode(restamp->table, buf_slice(&restamp->key));
    struct read_time *read = recent_find(&tree->read_times, file);
    if (!read)
        return;
    read->owed = false;
    time_t taken = read->second;
    struct error ignored; /* the table has gone, or the disk is full: the next change mends it */
    struct get get = {.table = restamp->table, .key = value_in(VALUE_M, &restamp->key)};
    int status = db_get(tree->db, &get, 1, false, BILL_FREE, &ignored);
    bool level = !status && get.found.row.item.type && get.found.row.stamp.time.tv_sec == taken;
    held_row_free(&get.found);
    if (!level)
        return;
    struct action action = {.kind = ACTION_STAMP,
                            .table = get.table,
                            .key = get.key,
                            .stamp = {.fields = STAMP_TIME, .time = {taken + 1, 0}}};
    struct write write = {.billing = BILL_FREE, .actions = &action, .action_count = 1};
    db_write(tree->db, &write, &ignored);
    action_free(&action);
}

static void restamp_free(struct restamp *restamp) {
    table_release(&restamp->table);
    buf_free(&restamp->key);
    free(restamp);
}

static void run_restamps(void *context) {
    struct tree *tree = context;
    tree->restamper = task_current();
    while (!list_empty(&tree->restamps)) {
        const struct link *last = tree->restamps.previous;
        if (!tree->quiescent)
            task_wait(&tree->restamp_due, clock_steady() + SECONDS - clock_wall() % SECONDS, false);
        for (bool more = true; more;) {
            struct restamp *restamp = CONTAINER_OF(tree->restamps.next, struct restamp, link);
            more = &restamp->link != last;
            list_remove(&restamp->link);
            restamp_item(tree, restamp);
            restamp_free(restamp);
        }
    }
    tree->restamper = NULL;
    task_wake(&tree->restamped);
}

static bool owe_restamp(struct tree *tree, const struct table *table, struct value key) {
    struct restamp *restamp = tree->quiescent ? NULL : calloc(1, sizeof(*restamp));
    if (!restamp)
        return false;
    restamp->table = table_retain((struct table *)table);
    buf_add_slice(&restamp->key, key.body);
    list_append(&tree->restamps, &restamp->link);
    struct error ignored;
    if (tree->restamper || task_start(run_restamps, tree, &ignored) == OK)
        return true;
    list_remove(&restamp->link);
    restamp_free(restamp);
    return false;
}

void times_choose_for_item(struct tree *tree, const struct table *table, struct value key,
                           const struct row *old, struct timespec *time) {
    uint64_t file = item_inode(table, key.body);
    if (!old && tree->read_times.cost)
        pass_on(tree, path_number(table, key), file);
    *time = times_choose(tree, file, old ? &old->stamp.time : NULL);
    struct read_time *read = recent_find(&tree->read_times, file);
    if (read && read->second >= time->tv_sec && !read->owed)
        read->owed = owe_restamp(tree, table, key);
}

void times_finish(struct tree *tree) {
    task_wake(&tree->restamp_due);
    /* A service's times end with the mount, so they are not worth waiting for it. */
    if (tree->restamper && db_traits(tree->db)->shared)
        task_interrupt(tree->restamper);
    while (tree->restamper)
        task_wait(&tree->restamped, NEVER, false);
}

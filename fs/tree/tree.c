/* The life of a tree and of its calls. */
#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#include "fs/tree/cache.h"
#include "fs/tree/handle.h"
#include "fs/tree/times.h"

enum { MEMO_BYTES = 4 * 1024 * 1024 };

int tree_new(const struct tree_options *options, struct tree **result, struct error *err) {
    AUTO_FREE struct tree *tree = calloc(1, sizeof(*tree));
    if (!tree)
        return FAIL_NO_MEMORY(err);
    if (getrandom(&tree->last_id, sizeof(tree->last_id), 0) < 0)
        return error_set_errno(err, errno, "cannot get random bytes");
    tree->options = *options;
    tree->db = options->db;
    tree->started = tree->all_read_at = clock_wall();
    tree->refusals.log = options->log;
    tree->retries = (struct recent){.lifetime = 10 * SECONDS, .capacity = MEMO_BYTES};
    tree->contended = (struct recent){.lifetime = SECONDS, .capacity = MEMO_BYTES};
    tree->read_times =
        (struct recent){.lifetime = (TIME_LEAD_LIMIT + 2) * SECONDS, .capacity = SIZE_MAX};
    tree->removals = (struct recent){.lifetime = 2 * SECONDS, .capacity = REMOVED_BYTES_LIMIT};
    TRY(nodes_start(tree, err));
    cache_start(tree);
    *result = tree;
    tree = NULL;
    return OK;
}

void tree_quiesce(struct tree *tree) {
    cache_quiesce(tree);
}

void tree_free(struct tree *tree) {
    if (!tree)
        return;
    tree_quiesce(tree);
    LIST_EACH (each, &tree->calls)
        task_interrupt(CONTAINER_OF(each, struct call, link)->task);
    while (!list_empty(&tree->calls))
        task_wait(&tree->calls_ended, NEVER, false);
    handles_release_all(tree);
    times_finish(tree);
    db_observe(tree->db, NULL);
    snapshots_remove_all(tree);
    nodes_free(tree);
    recent_clear(&tree->retries);
    recent_clear(&tree->contended);
    recent_clear(&tree->read_times);
    recent_clear(&tree->removals);
    hash_clear(&tree->locks, NULL);
    hash_clear(&tree->writers, NULL);
    hash_clear(&tree->side_files, NULL);
    refusals_free(&tree->refusals);
    buf_free(&tree->scratch);
    free(tree);
}

struct node *tree_root(struct tree *tree) {
    return tree->root;
}

int tree_hold(struct tree *tree, size_t *held, size_t bytes, struct error *err) {
    size_t total = tree->open_bytes - *held + bytes;
    if (bytes > *held && total > OPEN_BYTES_LIMIT) {
        error_set(err, ERR_LIMIT, "open files already hold the limit of %d MiB in memory",
                  OPEN_BYTES_LIMIT >> 20);
        error_hint(err, "Close some, and try again.");
        return ERR_LIMIT;
    }
    tree->open_bytes = total;
    *held = bytes;
    return OK;
}

uint64_t tree_new_id(struct tree *tree) {
    return ++tree->last_id;
}

void call_begin(struct call *call) {
    call->task = task_current();
    list_append(&call->tree->calls, &call->link);
}

void call_end(struct call *call) {
    list_remove(&call->link);
    task_wake(&call->tree->calls_ended);
}

struct call *call_current(const struct tree *tree) {
    LIST_EACH (each, &tree->calls) {
        struct call *call = CONTAINER_OF(each, struct call, link);
        if (call->task == task_current())
            return call;
    }
    return NULL;
}

void call_refused(const struct call *call, const struct node *node, const char *name,
                  const struct error *err) {
    if (call->quiet || err->status == ERR_STALE || err->status == ERR_INTERRUPTED)
        return;
    AUTO_BUF path = {0};
    node_add_path(&path, node, name);
    refusals_add(&call->tree->refusals, call->pid, buf_slice(&path), err);
}

bool call_from(const struct call *call, pid_t pid) {
    if (call->pid == pid)
        return true;
    char sibling[64];
    snprintf(sibling, sizeof(sibling), "/proc/%d/task/%d", call->pid, pid);
    return access(sibling, F_OK) == 0;
}

bool call_by_guest(const struct call *call) {
    return call->uid != 0 && call->uid != call->tree->options.uid;
}

/* What the daemon's own user creates has no stored owner, so it follows the mount's. */
struct stamp call_stamp(const struct call *call, mode_t mode) {
    struct stamp stamp = {STAMP_MODE, mode & ALLPERMS, call->uid, call->gid, {0}};
    if (call->uid != geteuid())
        stamp.fields |= STAMP_UID | STAMP_GID;
    return stamp;
}

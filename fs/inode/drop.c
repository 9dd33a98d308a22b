#include "fs/inode/drop.h"

#include "fs/inode/removed.h"

/* The caller may hold a lock that the directory's holder is waiting for. */
#define INVALIDATION_TIMEOUT (2 * SECONDS)
/* Callers in other pid namespaces all have the pid 0, so one of those at a gate may hold the lock
 * that the drop needs, as in a mkdir of the step. They are let through one at a time, this far
 * apart, so that the rename finds the lock taken and as a rule gets it only after the drop. */
#define SHARED_GATE_INTERVAL (50 * MILLISECONDS)

/* The lookups that await a name's drop: those by `pid` of a directory that its rename locks. */
struct retry_gate {
    pid_t pid;
    uint64_t directories[2]; /* each a hash of the parent and the name */
    int64_t last_deadline;
};

struct invalidation {
    struct link link;
    const struct task *awaited_by; /* or NULL */
    struct retry_gate gate;
    const struct inode *parent;
    bool sent;
    bool of_removed; /* its names are from removed_take */
    size_t size;
    char names[]; /* each with a NUL after it */
};

static struct link invalidations;
static bool dropping_removed; /* one batch at a time */
static size_t page_drops;     /* under way */
static struct waiters invalidated;

static const struct inode *guarded;
static struct waiters unguarded;

static bool is_guarded(const struct inode *directory) {
    const struct inode *each = guarded;
    while (each && each != directory)
        each = each->parent;
    return each != NULL;
}

static bool guard_is_crossed(void) {
    LIST_EACH (each, &invalidations) {
        const struct invalidation *invalidation = CONTAINER_OF(each, struct invalidation, link);
        if (invalidation->sent && is_guarded(invalidation->parent))
            return true;
    }
    return false;
}

void drops_guard(const struct inode *directory) {
    guarded = directory;
    task_wake(&unguarded);
    while (guard_is_crossed())
        task_wait(&invalidated, NEVER, false);
}

static void send_invalidation(void *context) {
    const struct invalidation *invalidation = context;
    for (size_t at = 0; at < invalidation->size; at += strlen(invalidation->names + at) + 1)
        superblock.kernel.drop_name(invalidation->parent, invalidation->names + at);
}

static void run_invalidation(void *context) {
    struct invalidation *invalidation = context;
    while (is_guarded(invalidation->parent))
        task_wait(&unguarded, NEVER, false);
    invalidation->sent = true;
    struct error ignored; /* then stat may be stale while the old revision is open; open never is */
    task_offload(send_invalidation, invalidation, &ignored);
    list_remove(&invalidation->link);
    if (invalidation->of_removed) {
        dropping_removed = false;
        drop_removed();
    }
    free(invalidation);
    task_wake(&invalidated);
}

static void start_invalidation(const struct invalidation *head, struct slice names) {
    struct invalidation *invalidation =
        superblock.unmounting ? NULL : malloc(sizeof(*invalidation) + names.size);
    if (!invalidation)
        return;
    *invalidation = *head;
    invalidation->size = names.size;
    memcpy(invalidation->names, names.data, names.size);
    list_append(&invalidations, &invalidation->link);
    dropping_removed |= head->of_removed;
    struct error ignored;
    if (task_start(run_invalidation, invalidation, &ignored) != OK) {
        dropping_removed &= !head->of_removed;
        list_remove(&invalidation->link);
        free(invalidation);
    }
}

void drop_removed(void) {
    AUTO_BUF names = {0};
    const struct inode *parent = dropping_removed ? NULL : removed_take(&names);
    if (parent)
        start_invalidation(&(struct invalidation){.parent = parent, .of_removed = true},
                           buf_slice(&names));
}

bool locked_by_caller(const struct inode *directory) {
    const struct op *op = op_current();
    return op && (op->locked[0].directory == directory || op->locked[1].directory == directory);
}

static struct slice name_with_nul(const struct inode *inode) {
    return (struct slice){inode->name, strlen(inode->name) + 1};
}

void drop_name(const struct inode *inode) {
    const struct task *caller = locked_by_caller(inode->parent) ? NULL : task_current();
    start_invalidation(&(struct invalidation){.awaited_by = caller, .parent = inode->parent},
                       name_with_nul(inode));
}

void drop_name_before_retry(const struct op *op, const struct inode *inode) {
    struct invalidation head = {.gate = {.pid = op->pid}, .parent = inode->parent};
    for (size_t i = 0; i < COUNT_OF(op->locked); i++) {
        const struct inode *directory = op->locked[i].directory;
        if (directory && directory->parent)
            head.gate.directories[i] =
                inode_name_hash(directory->parent, slice_of(directory->name));
    }
    start_invalidation(&head, name_with_nul(inode));
}

static bool awaits_invalidation(void) {
    LIST_EACH (each, &invalidations)
        if (CONTAINER_OF(each, struct invalidation, link)->awaited_by == task_current())
            return true;
    return false;
}

void drops_settle(void *context) {
    (void)context;
    if (!awaits_invalidation())
        return;
    int64_t deadline = clock_steady() + INVALIDATION_TIMEOUT;
    while (task_wait(&invalidated, deadline, false) == WAKE_SIGNALED && awaits_invalidation())
        continue;
    LIST_EACH (each, &invalidations) {
        struct invalidation *late = CONTAINER_OF(each, struct invalidation, link);
        if (late->awaited_by == task_current())
            late->awaited_by = NULL;
    }
}

/* `directory` is the hash of its name. */
static struct retry_gate *gate_at(pid_t pid, uint64_t directory) {
    LIST_EACH (each, &invalidations) {
        struct retry_gate *gate = &CONTAINER_OF(each, struct invalidation, link)->gate;
        if (gate->pid == pid &&
            (gate->directories[0] == directory || gate->directories[1] == directory))
            return gate;
    }
    return NULL;
}

void drops_await_before_retry(const struct op *op, const struct inode *parent, const char *name) {
    uint64_t directory = inode_name_hash(parent, slice_of(name));
    struct retry_gate *gate = gate_at(op->pid, directory);
    if (!gate)
        return;
    int64_t now = clock_steady(), start = gate->last_deadline > now ? gate->last_deadline : now;
    int64_t deadline = start + (op->pid ? INVALIDATION_TIMEOUT : SHARED_GATE_INTERVAL);
    gate->last_deadline = deadline;
    while (task_wait(&invalidated, deadline, false) == WAKE_SIGNALED && gate_at(op->pid, directory))
        continue;
}

static void send_page_drop(void *inode) {
    superblock.kernel.drop_pages(inode);
}

void drop_pages(const struct inode *inode) {
    if (superblock.unmounting)
        return;
    struct error ignored; /* then they go at the next open */
    page_drops++;
    task_offload(send_page_drop, (void *)inode, &ignored);
    page_drops--;
    task_wake(&invalidated);
}

void drops_await_all(void) {
    while (!list_empty(&invalidations) || page_drops)
        task_wait(&invalidated, NEVER, false);
}

/* flock(2). The kernel would lock nodes, but an item has many, so locks go by inode number. */
#include <sys/file.h>

#include "fs/tree/handle.h"

static bool conflicts(const struct handle *handle, int wanted) {
    for (struct hash_link *link = hash_find(&handle->tree->locks, handle->inode); link;
         link = hash_find_next(link))
        if (wanted == LOCK_EX || CONTAINER_OF(link, struct handle, lock_link)->lock == LOCK_EX)
            return true;
    return false;
}

static void unlock(struct handle *handle) {
    if (!handle->lock)
        return;
    handle->lock = 0;
    hash_remove(&handle->tree->locks, &handle->lock_link);
    task_wake(&handle->tree->unlocked);
}

int handle_lock(struct handle *handle, int operation, struct error *err) {
    struct tree *tree = handle->tree;
    int wanted = operation & ~LOCK_NB;
    while (handle->lock != wanted) {
        unlock(handle); /* a change of mode is not atomic, as on any Linux filesystem */
        if (wanted == LOCK_UN)
            break;
        if (!conflicts(handle, wanted)) {
            handle->lock = wanted;
            hash_insert(&tree->locks, &handle->lock_link, handle->inode);
            break;
        }
        if (operation & LOCK_NB)
            return FAIL(err, ERR_BUSY, "the file is locked");
        if (tree->lock_waiters >= LOCK_WAITER_LIMIT)
            return FAIL(err, ERR_LIMIT, "%d calls are waiting for locks", LOCK_WAITER_LIMIT);
        tree->lock_waiters++;
        enum wake wake = task_wait(&tree->unlocked, NEVER, true);
        tree->lock_waiters--;
        if (wake == WAKE_INTERRUPTED)
            return FAIL(err, ERR_INTERRUPTED, "interrupted");
    }
    return OK;
}

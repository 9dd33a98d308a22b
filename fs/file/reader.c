#include "fs/file/reader.h"

#include "fs/inode/cache.h"
#include "fs/inode/drop.h"
#include "fs/inode/times.h"

/* Whoever opens a larger file may want only a part of it. */
enum { FILL_LIMIT = 128 * 1024 };
/* While less than this is being read, readers of one item each get a copy of their own. */
enum { PRIVATE_BYTES_LIMIT = 64 * 1024 * 1024 };

/* How long a lock waits for the other readers of its inode to close, or to ask for locks too. */
#define SHARING_TIMEOUT SECONDS
#define SHARING_POLL (5 * MILLISECONDS)

static int read_revision(struct op *op, struct handle *handle, uint64_t offset, size_t size,
                         struct slice *bytes, struct error *err) {
    (void)op;
    return stash_read(&handle->inode->use->text, offset, size, bytes, err);
}

/* ---- Moving to the current revision ---- */

/* A caller with no pid could not be told from one that has come back through /proc/self/fd. */
bool reader_needs_own_inode(const struct op *op, const struct inode *inode) {
    return inode_is_open(inode) && op->pid && read_pool.memory < PRIVATE_BYTES_LIMIT;
}

int reader_find_current(struct op *op, const struct dentry *dentry, const struct stat *opened,
                        struct lookup *lookup, struct error *err) {
    int status = lookup_dentry(op, dentry, BILL_DELAY, lookup, err);
    if (status == ERR_NOT_FOUND) {
        lookup_free(lookup);
        *lookup = (struct lookup){0};
        return OK;
    }
    TRY(status);
    /* The kernel checked a guest's rights against the file that it opened. */
    const struct stat *now = &lookup->attributes;
    if (op_by_guest(op) && (now->st_uid != opened->st_uid || now->st_gid != opened->st_gid ||
                            now->st_mode != opened->st_mode))
        return FAIL(err, ERR_ACCESS, "the item's mode or owner has changed; open it again");
    return OK;
}

/* Whether a reader that takes no locks, and so must keep its revision, shares the handle's inode.
 */
static bool shares_inode(const struct handle *handle) {
    LIST_EACH (each, &handle->inode->use->handles) {
        const struct handle *other = CONTAINER_OF(each, struct handle, in_inode);
        if (other->kind == handle->kind && !other->locking)
            return true;
    }
    return false;
}

static int await_own_inode(const struct handle *handle, struct error *err) {
    int64_t deadline = clock_steady() + SHARING_TIMEOUT;
    while (shares_inode(handle)) {
        if (clock_steady() >= deadline) {
            error_set(err, ERR_CONDITION,
                      "the item has changed, and this descriptor cannot follow");
            error_hint(err, "It shares the old revision with another reader. Open the file again.");
            return ERR_CONDITION;
        }
        TRY(task_sleep(SHARING_POLL, err));
    }
    return OK;
}

/* This does not take the handle's turn: dropping a page waits for the read that is filling it. */
static int refresh_reader(struct op *op, struct handle *handle, struct error *err) {
    struct inode *inode = handle->inode;
    AUTO_DENTRY dentry = {0};
    AUTO_LOOKUP lookup = {0};
    int status = dentry_resolve(inode, NULL, &dentry, err);
    if (status == ERR_NOT_FOUND || (!status && dentry_ino(&dentry) != handle->ino))
        return OK; /* its name has gone, or leads to another item */
    TRY(status);
    TRY(reader_find_current(op, &dentry, &inode->use->attributes, &lookup, err));
    if (!lookup.revision || lookup.revision == inode->use->revision)
        return OK;
    cache_revoke(inode);
    TRY(await_own_inode(handle, err));
    TRY(cache_keep(&dentry, inode, &lookup, err));
    inode->revision = lookup.revision;
    times_note_read(handle->ino, lookup.attributes.st_mtim);
    drop_pages(inode);
    return OK;
}

/* ---- Opening ---- */

static const struct handle_kind reader_kind = {.read = read_revision};

int reader_open(struct op *op, struct inode *inode, struct opened *opened, struct error *err) {
    assert(inode_keeps(inode));
    const struct inode_use *use = inode->use;
    TRY(handle_new(op, inode, &reader_kind, sizeof(struct handle), use->attributes.st_ino,
                   &opened->handle, err));
    times_note_read(use->attributes.st_ino, use->attributes.st_mtim);
    opened->handle->refresh = refresh_reader;
    opened->no_flush = true;
    opened->direct = use->revision != inode->revision;
    opened->keep_cache = !opened->direct;
    struct slice text;
    struct error ignored; /* then the kernel reads, and hears of it */
    if (opened->direct)
        cache_drop_attributes(inode);
    else if (!inode->opened && use->text.size <= FILL_LIMIT &&
             stash_read(&use->text, 0, FILL_LIMIT, &text, &ignored) == OK)
        superblock.kernel.fill(inode, text);
    inode->opened = true;
    return OK;
}

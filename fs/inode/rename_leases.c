#include "fs/inode/rename_leases.h"

#include "fs/inode/drop.h"

static struct lru sent_back = {.capacity = MEMO_BYTES_LIMIT, .lifetime = 10 * SECONDS};

/* The two paths tell renames apart even among callers that all have the pid 0. */
static uint64_t rename_id(const struct op *op) {
    uint64_t id = (uint64_t)op->pid;
    for (size_t i = 0; i < COUNT_OF(op->locked); i++)
        id = hash_bytes(id + (uintptr_t)op->locked[i].directory, slice_of(op->locked[i].name));
    return id;
}

bool rename_take_second_try(const struct op *op) {
    uint64_t id = rename_id(op);
    if (!lru_find(&sent_back, id, SLICE("")))
        return false;
    lru_remove(&sent_back, id, SLICE(""));
    return true;
}

/* An item gets other keys with its new name, and so another size, but an open inode must go on
 * showing the old one. The kernel would give that inode the new name and its lease. On its second
 * try it moves a private inode instead. */
static bool would_move_lease(const struct inode *source, const struct dentry *to) {
    return source && source->kind == INODE_DOCUMENT && source->leased && inode_is_open(source) &&
           to->path.kind == PATH_ENTRY;
}

/* A rename that reaches an open item by another path than its home may hold the lock of that home.
 * This revokes such an item's inode there and returns it, or else NULL. */
static struct inode *revoke_at_home(const struct op *op, const struct dentry *dentry) {
    const struct path *path = &dentry->path;
    if (dentry->home || path->kind != PATH_ENTRY || !path->key.size)
        return NULL;
    struct value key = value_in(VALUE_M, &path->key);
    struct slice name;
    struct inode *directory = cache_item_directory(inode_root(), path->table, key, &name);
    struct inode *inode = directory ? inode_find(directory, name) : NULL;
    if (!inode || !inode->leased || !inode_is_open(inode) || !locked_by_caller(directory))
        return NULL;
    /* There is no third try, so its readers must not lease it again meanwhile. */
    cache_note_contended(path->table, key);
    inode->retired = true;
    inode->leased = false;
    cache_drop_attributes(inode);
    drop_name_before_retry(op, inode);
    return inode;
}

int rename_revoke_leases(struct op *op, struct inode *source, const struct dentry *from,
                         const struct dentry *to, struct error *err) {
    const struct inode *revoked = revoke_at_home(op, from);
    const struct inode *target = revoke_at_home(op, to);
    if (would_move_lease(source, to)) {
        cache_revoke(source);
        revoked = source;
    }
    if (!revoked && !target)
        return OK;
    if (!lru_add(&sent_back, rename_id(op), SLICE(""), 0))
        return FAIL_NO_MEMORY(err);
    return cache_ask_retry(op, revoked ? revoked : target, err);
}

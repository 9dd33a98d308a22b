/* Looking a name up, as the kernel does for each part of a path that it has not cached. */
#include "fs/compat/compat.h"
#include "fs/file/writer.h"
#include "fs/inode/cache.h"
#include "fs/inode/drop.h"
#include "fs/meta/collision.h"
#include "fs/ops/ops.h"
#include "fs/view/files.h"
#include "fs/virtual/virtual.h"

/* The kernel runs one write at a time on an inode, and a request may take long. It keeps one size
 * for an inode, and each answer has its own. */
static bool needs_own_inode(const struct dentry *dentry) {
    return dentry->path.kind == PATH_VIRTUAL && !virtual_traits(&dentry->path).sized;
}

/* A process sees the file that it is creating, though only by the path that its inode has. */
static int find_unstored(struct op *op, const struct dentry *dentry, const struct inode *parent,
                         struct entry *entry, struct error *err) {
    if (!dentry_holds_document(dentry) || cache_retrying(op, parent, dentry->path.name))
        return ERR_NOT_FOUND;
    struct handle *own = writer_find(op, dentry, WRITER_OWN | WRITER_NEW);
    if (!own || own->inode->parent != parent)
        return ERR_NOT_FOUND;
    *entry = (struct entry){.inode = own->inode};
    TRY(own->kind->attributes(own, &entry->attributes, err));
    own->inode->holds++;
    return OK;
}

static int look_up(struct op *op, struct inode *parent, const char *name, struct entry *entry,
                   struct error *err) {
    AUTO_DENTRY dentry = {0};
    AUTO_LOOKUP lookup = {0};
    drops_await_before_retry(op, parent, name);
    TRY(dentry_peek(parent, name, &dentry, err));
    int status = lookup_dentry(op, &dentry, BILL_FREE, &lookup, err);
    NO_WAIT_FROM_HERE();
    if (dentry.in_view)
        return status ? status : view_entry(&dentry, parent, slice_of(name), &lookup, entry, err);
    if (status == ERR_NOT_FOUND && find_unstored(op, &dentry, parent, entry, err) == OK)
        return OK;
    /* Whether what has been found is for this caller's eyes only. */
    bool own = status == ERR_NOT_FOUND && compat_empty_lookup(op, &dentry, &lookup);
    if (!own) {
        TRY(status);
        own = compat_rclone_lookup(op, &dentry, &lookup);
    }
    if (lookup.kind == INODE_DOCUMENT ? cache_retrying(op, parent, slice_of(name)) || own
                                      : needs_own_inode(&dentry)) {
        TRY(cache_private_entry(&dentry, parent, &lookup, entry, err));
        entry->inode->is_own_view = own;
        inode_await_open(entry->inode);
        return OK;
    }
    return cache_entry(&dentry, parent, slice_of(name), &lookup, entry, err);
}

static int look_up_displaced(struct op *op, struct inode *parent, const char *name,
                             struct entry *entry, struct error *err) {
    AUTO_DENTRY directory = {0};
    TRY(dentry_resolve(parent, NULL, &directory, err));
    TRY(collisions_resolve(&directory, err));
    return look_up(op, parent, name, entry, err);
}

int fs_lookup(struct op *op, struct inode *parent, const char *name, struct entry *entry,
              struct error *err) {
    int status = look_up(op, parent, name, entry, err);
    if (status == ERR_NOT_FOUND && !parent->in_view && slice_ends(slice_of(name), SLICE("~")))
        status = look_up_displaced(op, parent, name, entry, err);
    return status;
}

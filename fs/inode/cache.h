/* Letting the kernel cache names, attributes and pages, without ever letting it lie.
 *
 * Each revision of a document is an inode of its own, so its size and pages never change. An item
 * at its home is leased: the kernel keeps the name for a long time. When the item changes, the
 * inode is retired and its attributes are dropped, inside the commit. That takes no lock in the
 * kernel, and makes the next use of the name reach us, to be answered ESTALE. The kernel then looks
 * the name up again, and that caller gets a private inode with the current revision kept in it, so
 * that its second try cannot fail. A writer is sent the same way, since O_TRUNC changes an inode's
 * size.
 *
 * Dropping the name itself needs the directory's lock (drop.h), so it is done only where ESTALE
 * cannot serve: the inode is open (fstat must work, and looks the same as stat), or the kernel has
 * not yet read the reply that made it. */
#pragma once

#include "fs/inode/attributes.h"

/* Takes the memory that hearing of changes needs. */
int cache_init(struct error *err);
/* What must observe the mount's database. */
struct observer cache_observer(void);
/* Counts every change to an item or a table. */
uint64_t cache_changes(void);

/* The inode of .branch, and that of a branch's root or with "" the mount's. NULL if the kernel does
 * not know it. */
struct inode *cache_branches(void);
struct inode *cache_root(struct slice branch);
/* The same below `root`, the mount's or the view's: a branch, a table, and the directory of an
 * item. The item's `name` is good until the next of these calls. */
struct inode *cache_branch(struct inode *root, struct slice branch);
struct inode *cache_table(struct inode *root, const struct table *table);
struct inode *cache_item_directory(struct inode *root, const struct table *table, struct value key,
                                   struct slice *name);

/* How long the kernel may keep the name of `lookup`, found at or in `dentry`; 0 for no time. */
int64_t cache_lease_time(const struct dentry *dentry, const struct lookup *lookup);
/* Describes `inode`, which is current and stands for `lookup`, and leases it if that is safe. */
void cache_lease(const struct dentry *dentry, struct inode *inode, const struct lookup *lookup,
                 struct entry *entry);
/* Makes the entry for `lookup`, whose name in `parent` is `name`. No wait may have come between
 * reading it and this call. */
int cache_entry(const struct dentry *dentry, struct inode *parent, struct slice name,
                const struct lookup *lookup, struct entry *entry, struct error *err);
/* Makes the entry for a new private inode, which keeps the document `lookup`. */
int cache_private_entry(const struct dentry *dentry, struct inode *parent,
                        const struct lookup *lookup, struct entry *entry, struct error *err);
/* Makes `inode` keep the document `lookup` in place of any that it kept. */
int cache_keep(const struct dentry *dentry, struct inode *inode, const struct lookup *lookup,
               struct error *err);

/* Returns ERR_STALE, and remembers that the caller's next lookup of a document is a second try. */
int cache_ask_retry(struct op *op, const struct inode *inode, struct error *err);
/* Whether the caller is back at that inode with no lookup, as it is through /proc/self/fd. */
bool cache_came_back(const struct op *op, const struct inode *inode);
/* Whether this lookup of a document is a second try. All of that name are until cache_end_retry. */
bool cache_retrying(struct op *op, const struct inode *parent, struct slice name);
void cache_end_retry(struct op *op);

/* Makes the kernel ask for the inode's attributes again. False if it does not know the inode. */
bool cache_drop_attributes(const struct inode *inode);
/* The same for a directory that is leased. `inode` may be NULL. */
void cache_touch_directory(struct inode *inode);
/* Retires a document's inode and makes the kernel stop relying on it. */
void cache_revoke(struct inode *inode);
/* For a moment, lookups of that item get no lease. */
void cache_note_contended(const struct table *table, struct value key);
/* If `dentry` is not its file's own path, tells the kernel of changes along that one. */
void cache_touch_home(const struct dentry *dentry);
/* Likewise that the directory at `dentry` has gone, so that a file can have its name. May wait. */
void cache_drop_home(const struct dentry *dentry);

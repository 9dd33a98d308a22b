/* Inodes: the files and directories that the kernel knows.
 *
 * An inode is only a name in a parent; what it means is worked out again by each call. At most one
 * inode of a name is current. The others are retired, and live until the kernel forgets them. */
#pragma once

#include "fs/core/op.h"

enum inode_kind {
    INODE_DIRECTORY,
    INODE_DOCUMENT, /* one revision of an item, an index entry or a definition */
    INODE_SIDE_FILE,
    INODE_VIRTUAL,
    INODE_LINK, /* .at/now, or an age */
};

/* Inodes whose uses take memory, the oldest first. All zero is empty. */
struct inode_queue {
    struct link uses;
    size_t bytes;
};

/* What an inode has only while it is open, or may be about to be. */
struct inode_use {
    struct link handles;
    /* A document's revision, kept so that it can be read after it has been replaced. */
    bool kept;
    uint64_t revision;
    struct stash text;
    struct stat attributes;
    size_t cost;
    /* Its place in a queue, if `queue` is not NULL. */
    struct inode_queue *queue;
    struct link in_queue;
    struct inode *inode;
    size_t queued_cost;
};

struct inode {
    struct hash_link link;
    struct inode *parent;
    char *name;
    uint64_t revision; /* or a side file's id, or where a stream starts */
    uint64_t holds;    /* by the kernel, and one by each child */
    struct inode_use *use;
    uint16_t name_room; /* the longest name that `name` can hold */
    uint8_t kind;
    bool retired : 1;
    bool is_private : 1;  /* it was given to one caller only, and is retired */
    bool is_own_view : 1; /* private, and it keeps what its caller wrote, not what is stored */
    bool leased : 1;      /* the kernel may use it without asking, so it must hear of changes */
    bool opened : 1;      /* ever */
    bool measured : 1;    /* a virtual file's size has been worked out while it was not open */
    bool announced : 1;   /* its watchers have been told that it has gone */
    bool in_view : 1;     /* the view's kernel knows it, and the mount's does not */
    bool revoked : 1;     /* in the view, the drop of its name has been begun */
    char first_name[];
};

struct inode *inode_root(void);
struct inode *inode_view_root(void);
/* The kernel knows an inode by its address, and a root by a fixed number. `inode` is not read. */
uint64_t inode_node_id(const struct inode *inode);
struct inode *inode_of_node(struct inode *root, uint64_t node_id);
/* Gives up `count` holds, and frees the inode with the last. */
void inode_forget(struct inode *inode, uint64_t count);
void inodes_free(void);
/* Frees those of the view alone, which nothing holds but its kernel, and that has gone. */
void inodes_free_view(void);

uint64_t inode_name_hash(const struct inode *parent, struct slice name);
/* The current inode of that name, or NULL. */
struct inode *inode_find(const struct inode *parent, struct slice name);
/* Goes through all inodes of that name, retired or not, starting with `after` NULL. */
struct inode *inode_next(const struct inode *parent, struct slice name, const struct inode *after);
/* Goes through all inodes below `top` in the same way. It looks at every inode of the mount. */
struct inode *inode_next_below(const struct inode *top, const struct inode *after);
/* These hold their inode once, and are NULL without memory. The first makes the current inode,
 * unless it is one of that kind and revision already. */
struct inode *inode_get(struct inode *parent, struct slice name, enum inode_kind kind,
                        uint64_t revision);
struct inode *inode_new_private(struct inode *parent, struct slice name, enum inode_kind kind,
                                uint64_t revision);
/* Retires the current inode of that name, if there is one. */
void inode_retire(const struct inode *parent, struct slice name);
/* Makes sure that moving `inode`, which may be NULL, to that name will need no memory. */
bool inode_reserve_name(struct inode *inode, const char *name);
/* Makes `inode`, which may be NULL, the current inode of that name in place of any other. Without
 * memory it is retired instead. */
void inode_move(struct inode *inode, struct inode *parent, const char *name);

/* Appends the path from the root, and `name` after it if that is not NULL. */
void inode_add_path(struct buf *out, const struct inode *inode, const char *name);
/* Records in .errors why a call on `inode`, or on `name` in it if that is not NULL, has failed. */
void inode_report_refusal(const struct op *op, const struct inode *inode, const char *name,
                          const struct error *err);
/* Whether the inode is a directory that has been removed, or lies in one. */
bool inode_orphaned(const struct inode *inode);

/* Gives the inode a `use`, and takes it away if it is not needed any more. */
int inode_use(struct inode *inode, struct error *err);
void inode_tidy(struct inode *inode);
/* Puts an inode that has a `use` at the end of `queue`. It leaves when that ends. */
void inode_queue_add(struct inode_queue *queue, struct inode *inode, size_t cost);
/* Takes out the oldest, of which there must be one. */
struct inode *inode_queue_take(struct inode_queue *queue);
/* A private inode keeps its revision for an open that may never come, and the kernel may never
 * forget it. So such inodes queue, and the oldest are tidied. */
void inode_await_open(struct inode *inode);

static inline bool inode_is_open(const struct inode *inode) {
    return inode->use && !list_empty(&inode->use->handles);
}

static inline bool inode_keeps(const struct inode *inode) {
    return inode->use && inode->use->kept;
}

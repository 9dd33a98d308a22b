#include "fs/inode/inode.h"

#include "fs/virtual/refusals.h"

/* Bytes of revisions kept for callers who have looked a name up, and may open it. */
enum { AWAITED_BYTES_LIMIT = 16 * 1024 * 1024 };
enum { ROOT_NODE_ID = 1 };

static struct hash_table inodes; /* by parent and name */
static struct inode_queue awaited;

struct inode *inode_root(void) {
    static struct inode root = {.name = "", .kind = INODE_DIRECTORY};
    return &root;
}

struct inode *inode_view_root(void) {
    static struct inode root = {.name = "", .kind = INODE_DIRECTORY, .in_view = true};
    return &root;
}

uint64_t inode_node_id(const struct inode *inode) {
    return inode == inode_root() || inode == inode_view_root() ? ROOT_NODE_ID : (uintptr_t)inode;
}

struct inode *inode_of_node(struct inode *root, uint64_t node_id) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return node_id == ROOT_NODE_ID ? root : (struct inode *)(uintptr_t)node_id;
}

uint64_t inode_name_hash(const struct inode *parent, struct slice name) {
    return hash_bytes((uintptr_t)parent, name);
}

static struct inode *make(struct inode *parent, struct slice name, enum inode_kind kind,
                          uint64_t revision) {
    struct inode *inode = malloc(sizeof(*inode) + name.size + 1);
    if (!inode)
        return NULL;
    *inode = (struct inode){.parent = parent,
                            .name = inode->first_name,
                            .revision = revision,
                            .holds = 1,
                            .name_room = (uint16_t)name.size,
                            .kind = kind,
                            .in_view = parent->in_view};
    memcpy(inode->first_name, name.data, name.size);
    inode->first_name[name.size] = '\0';
    parent->holds++;
    hash_insert(&inodes, &inode->link, inode_name_hash(parent, name));
    return inode;
}

static void free_use(struct inode *inode) {
    if (!inode->use)
        return;
    stash_free(&inode->use->text);
    free(inode->use);
    inode->use = NULL;
}

static void dequeue(struct inode_use *use) {
    if (!use->queue)
        return;
    list_remove(&use->in_queue);
    use->queue->bytes -= use->queued_cost;
    use->queue = NULL;
}

static void end_use(struct inode *inode) {
    if (!inode->use)
        return;
    dequeue(inode->use);
    memory_hold(&inode->use->cost, 0, NULL);
    free_use(inode);
}

static void free_name(struct inode *inode) {
    if (inode->name != inode->first_name)
        free(inode->name);
}

static void destroy(struct hash_link *link) {
    struct inode *inode = CONTAINER_OF(link, struct inode, link);
    free_use(inode);
    free_name(inode);
    free(inode);
}

void inodes_free(void) {
    hash_clear(&inodes, destroy);
}

static void free_if_in_view(struct hash_link *link) {
    struct inode *inode = CONTAINER_OF(link, struct inode, link);
    if (inode->in_view) {
        end_use(inode);
        destroy(link);
    } else {
        hash_insert(&inodes, link, link->hash);
    }
}

void inodes_free_view(void) {
    struct hash_table all = inodes;
    inodes = (struct hash_table){0};
    hash_clear(&all, free_if_in_view);
}

struct inode *inode_next(const struct inode *parent, struct slice name, const struct inode *after) {
    for (struct hash_link *link = after ? hash_find_next(&after->link)
                                        : hash_find(&inodes, inode_name_hash(parent, name));
         link; link = hash_find_next(link)) {
        struct inode *inode = CONTAINER_OF(link, struct inode, link);
        if (inode->parent == parent && slice_equal(slice_of(inode->name), name))
            return inode;
    }
    return NULL;
}

struct inode *inode_next_below(const struct inode *top, const struct inode *after) {
    for (struct hash_link *link = hash_next(&inodes, after ? &after->link : NULL); link;
         link = hash_next(&inodes, link)) {
        struct inode *inode = CONTAINER_OF(link, struct inode, link);
        for (const struct inode *above = inode->parent; above; above = above->parent)
            if (above == top)
                return inode;
    }
    return NULL;
}

struct inode *inode_find(const struct inode *parent, struct slice name) {
    struct inode *inode = inode_next(parent, name, NULL);
    while (inode && inode->retired)
        inode = inode_next(parent, name, inode);
    return inode;
}

struct inode *inode_get(struct inode *parent, struct slice name, enum inode_kind kind,
                        uint64_t revision) {
    struct inode *inode = inode_find(parent, name);
    if (inode && inode->kind == kind && inode->revision == revision) {
        inode->holds++;
        return inode;
    }
    if (inode)
        inode->retired = true;
    return make(parent, name, kind, revision);
}

struct inode *inode_new_private(struct inode *parent, struct slice name, enum inode_kind kind,
                                uint64_t revision) {
    struct inode *inode = make(parent, name, kind, revision);
    if (inode)
        inode->retired = inode->is_private = true;
    return inode;
}

void inode_retire(const struct inode *parent, struct slice name) {
    struct inode *inode = inode_find(parent, name);
    if (inode)
        inode->retired = true;
}

void inode_forget(struct inode *inode, uint64_t count) {
    while (inode->parent && (inode->holds -= count) == 0) {
        struct inode *parent = inode->parent;
        assert(!inode_is_open(inode));
        end_use(inode);
        hash_remove(&inodes, &inode->link);
        destroy(&inode->link);
        inode = parent;
        count = 1;
    }
}

bool inode_reserve_name(struct inode *inode, const char *name) {
    size_t size = strlen(name);
    if (!inode || size <= inode->name_room)
        return true;
    char *larger = malloc(size + 1);
    if (!larger)
        return false;
    memcpy(larger, inode->name, strlen(inode->name) + 1);
    free_name(inode);
    inode->name = larger;
    inode->name_room = (uint16_t)size;
    return true;
}

void inode_move(struct inode *inode, struct inode *parent, const char *name) {
    inode_retire(parent, slice_of(name));
    if (!inode)
        return;
    if (!inode_reserve_name(inode, name)) {
        inode->retired = true;
        return;
    }
    struct inode *old_parent = inode->parent;
    memcpy(inode->name, name, strlen(name) + 1);
    inode->parent = parent;
    parent->holds++;
    hash_remove(&inodes, &inode->link);
    hash_insert(&inodes, &inode->link, inode_name_hash(parent, slice_of(name)));
    inode_forget(old_parent, 1);
}

void inode_add_path(struct buf *out, const struct inode *inode, const char *name) {
    size_t size = name ? strlen(name) + 1 : 0;
    for (const struct inode *each = inode; each->parent; each = each->parent)
        size += strlen(each->name) + 1;
    if (!size || !buf_reserve(out, size))
        return;
    /* Written from its end, each name with a slash after it; the last slash is not counted. */
    char *end = out->data + out->size + size;
    out->size += size - 1;
    while (name || inode->parent) {
        struct slice next = slice_of(name ? name : inode->name);
        *--end = '/';
        end -= next.size;
        memcpy(end, next.data, next.size);
        inode = name ? inode : inode->parent;
        name = NULL;
    }
}

bool inode_orphaned(const struct inode *inode) {
    for (; inode; inode = inode->parent)
        if (inode->retired && inode->kind == INODE_DIRECTORY)
            return true;
    return false;
}

int inode_use(struct inode *inode, struct error *err) {
    if (!inode->use)
        inode->use = calloc(1, sizeof(*inode->use));
    return inode->use ? OK : FAIL_NO_MEMORY(err);
}

void inode_tidy(struct inode *inode) {
    if (!inode_is_open(inode))
        end_use(inode);
}

void inode_queue_add(struct inode_queue *queue, struct inode *inode, size_t cost) {
    struct inode_use *use = inode->use;
    dequeue(use);
    use->queue = queue;
    use->inode = inode;
    use->queued_cost = cost;
    queue->bytes += cost;
    list_append(&queue->uses, &use->in_queue);
}

struct inode *inode_queue_take(struct inode_queue *queue) {
    struct inode_use *oldest = CONTAINER_OF(queue->uses.next, struct inode_use, in_queue);
    dequeue(oldest);
    return oldest->inode;
}

void inode_await_open(struct inode *inode) {
    if (!inode->use)
        return;
    size_t cost = inode->use->cost + inode->use->text.size;
    while (awaited.bytes && awaited.bytes + cost > AWAITED_BYTES_LIMIT)
        inode_tidy(inode_queue_take(&awaited));
    inode_queue_add(&awaited, inode, cost);
}

void inode_report_refusal(const struct op *op, const struct inode *inode, const char *name,
                          const struct error *err) {
    if (op->quiet || err->status == ERR_STALE || err->status == ERR_INTERRUPTED)
        return;
    AUTO_BUF path = {0};
    inode_add_path(&path, inode, name);
    refusals_add(op->pid, buf_slice(&path), op->unstored, err);
}

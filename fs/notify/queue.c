#include "fs/notify/queue.h"

enum { QUEUE_BYTES_LIMIT = 64 * 1024 * 1024 };

static struct hash_table notifications; /* by inode and name */
static struct link streams, others;
static size_t queued_bytes;
static uint64_t last_serial;
static struct waiters takers;

static size_t size_for(size_t name_size, size_t detail_size) {
    return sizeof(struct notification) + name_size + 1 + detail_size;
}

static struct notification *find(const struct inode *inode, struct slice name, uint64_t hash) {
    for (struct hash_link *link = hash_find(&notifications, hash); link;
         link = hash_find_next(link)) {
        struct notification *notification = CONTAINER_OF(link, struct notification, link);
        if (notification->inode == inode && slice_equal(slice_of(notification->name), name))
            return notification;
    }
    return NULL;
}

struct notification *queue_find(const struct inode *inode, struct slice name) {
    return find(inode, name, inode_name_hash(inode, name));
}

static struct notification *add(enum notification_kind kind, struct inode *inode, struct slice name,
                                const struct table *table, struct slice detail) {
    uint64_t hash = inode_name_hash(inode, name);
    struct notification *notification = find(inode, name, hash);
    if (!notification) {
        size_t size = size_for(name.size, detail.size);
        notification = malloc(size);
        if (!notification)
            return NULL;
        char *copy = notification->name + name.size + 1;
        *notification =
            (struct notification){.inode = inode, .kind = kind, .detail = {copy, detail.size}};
        memcpy(notification->name, name.data, name.size);
        notification->name[name.size] = '\0';
        memcpy(copy, detail.data, detail.size);
        inode->holds++;
        queued_bytes += size;
        hash_insert(&notifications, &notification->link, hash);
        list_append(kind == NOTIFY_STREAM ? &streams : &others, &notification->in_queue);
        task_wake(&takers);
    }
    if (notification->table != table) {
        table_release(&notification->table);
        notification->table = table ? table_retain((struct table *)table) : NULL;
    }
    notification->serial = ++last_serial;
    return notification;
}

struct notification *queue_add(enum notification_kind kind, struct inode *inode, struct slice name,
                               const struct table *table, struct slice detail) {
    if (queued_bytes < QUEUE_BYTES_LIMIT || (kind != NOTIFY_NAME && kind != NOTIFY_PARTITION) ||
        queue_find(inode, name))
        return add(kind, inode, name, table, detail);
    struct notification *whole = add(NOTIFY_NAME, inode, SLICE("."), table, SLICE(""));
    if (whole)
        whole->event = EVENT_MODIFY;
    return NULL;
}

size_t queue_length(void) {
    return notifications.count;
}

uint64_t queue_serial(void) {
    return last_serial;
}

bool queue_await(void) {
    while (!notifications.count && !task_interrupted())
        task_wait(&takers, NEVER, true);
    return !task_interrupted();
}

static struct notification *take(struct link *link) {
    struct notification *notification = CONTAINER_OF(link, struct notification, in_queue);
    list_remove(link);
    hash_remove(&notifications, &notification->link);
    queued_bytes -= size_for(strlen(notification->name), notification->detail.size);
    if (!notifications.count)
        hash_clear(&notifications, NULL);
    return notification;
}

struct notification *queue_take(void) {
    static bool streams_turn;
    streams_turn = !list_empty(&streams) && (!streams_turn || list_empty(&others));
    struct link *first = list_first(streams_turn ? &streams : &others);
    return first ? take(first) : NULL;
}

void notification_free(struct notification *notification) {
    table_release(&notification->table);
    inode_forget(notification->inode, 1);
    free(notification);
}

static void discard_from(struct link *list, uint64_t serial) {
    for (struct link *each = list_first(list), *next; each; each = next) {
        next = list_next(list, each);
        if (CONTAINER_OF(each, struct notification, in_queue)->serial <= serial)
            notification_free(take(each));
    }
}

void queue_discard(uint64_t serial) {
    discard_from(&streams, serial);
    discard_from(&others, serial);
}

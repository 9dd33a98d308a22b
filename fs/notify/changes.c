#include "fs/notify/changes.h"

#include "fs/compat/compat.h"
#include "fs/inode/cache.h"
#include "fs/inode/handle.h"
#include "fs/meta/dir_times.h"
#include "fs/notify/helper.h"
#include "fs/view/leases.h"

static struct observer cache;

/* How the caller has come at the name that changes. */
enum route {
    ROUTE_ELSEWHERE, /* by another path, or by none: the kernel announces nothing */
    ROUTE_FILE,      /* it has the file open: the kernel's events may come before the commit */
    ROUTE_NAME,      /* it renames or removes the name, or one above: the kernel's come after */
};

/* A name in a directory. The directory is NULL if the kernel does not know it. */
struct dir_entry {
    struct inode *directory;
    struct slice name;
};

static bool is_named(const struct op *op, struct dir_entry entry) {
    for (size_t i = 0; op && entry.directory && i < COUNT_OF(op->locked); i++)
        if (op->locked[i].directory == entry.directory && op->locked[i].name &&
            slice_equal(slice_of(op->locked[i].name), entry.name))
            return true;
    return false;
}

static enum route route_to(const struct op *op, struct dir_entry entry) {
    if (is_named(op, entry))
        return ROUTE_NAME;
    bool open = op && entry.directory && op->inode->parent == entry.directory &&
                slice_equal(slice_of(op->inode->name), entry.name);
    return open ? ROUTE_FILE : ROUTE_ELSEWHERE;
}

static struct dir_entry entry_of(struct inode *directory, struct value key, enum name_form form,
                                 struct buf *storage) {
    buf_clear(storage);
    name_add(storage, &key, 1, form);
    return (struct dir_entry){storage->failed ? NULL : directory, buf_slice(storage)};
}

static struct dir_entry entry_of_table(const struct table *table) {
    static struct buf name;
    return entry_of(cache_root(slice_of(table->branch)),
                    (struct value){VALUE_S, slice_of(table->name)}, NAME_DIRECTORY, &name);
}

static struct inode *directory_at(struct dir_entry entry) {
    struct inode *inode = entry.directory ? inode_find(entry.directory, entry.name) : NULL;
    return inode && inode->kind == INODE_DIRECTORY ? inode : NULL;
}

/* ---- Notifications ---- */

static bool is_write(enum event event) {
    return event >= EVENT_ATTRIB && event <= EVENT_CREATE;
}

/* Of two writes the one with more events stands, and otherwise the later change. */
static void notify_name(const struct table *table, struct dir_entry entry, enum event event) {
    if (!entry.directory || !helper_ready() ||
        (event == EVENT_NONE && !queue_find(entry.directory, entry.name)))
        return;
    struct notification *notification =
        queue_add(NOTIFY_NAME, entry.directory, entry.name, table, SLICE(""));
    if (notification &&
        !(is_write(event) && is_write(notification->event) && event < notification->event))
        notification->event = event;
}

static void notify_inode(enum notification_kind kind, const struct table *table,
                         struct inode *inode, enum event event, struct slice detail) {
    struct notification *notification =
        helper_ready() ? queue_add(kind, inode, SLICE(""), table, detail) : NULL;
    if (notification && notification->event != EVENT_UNLINK)
        notification->event = event;
}

/* The kernel asks again before it uses the attributes that it is given here. */
static void notify_without_attributes(const struct table *table, struct inode *inode,
                                      enum event event) {
    struct file_attrs attrs = {.fields = ATTR_MODE, .mode = S_IRUSR | S_IWUSR};
    struct stat last = attributes_of(S_IFREG, &attrs, 0, 0);
    notify_inode(NOTIFY_RETIRED, table, inode, event,
                 (struct slice){(const char *)&last, sizeof last});
}

/* A watch stays on the inode of the revision that it began with, so each inode that the kernel
 * still has hears of every later change, as one file on a disk would. `key` is empty for a
 * definition. */
static void notify_revisions(const struct table *table, struct dir_entry entry, enum route route,
                             enum event event, struct slice key, const struct row *old) {
    for (struct inode *inode = NULL; (inode = inode_next(entry.directory, entry.name, inode));) {
        if (inode->kind != INODE_DOCUMENT || inode->announced || handle_speaking_for(inode))
            continue;
        if (!inode->retired && route != ROUTE_NAME)
            cache_revoke(inode);
        struct stat last =
            attributes_of(S_IFREG, &old->attrs, item_ino(table, key), old->text_size);
        notify_inode(NOTIFY_RETIRED, table, inode, event,
                     (struct slice){(const char *)&last, sizeof last});
    }
}

static void notify_document(const struct table *table, struct dir_entry entry, enum route route,
                            enum event event, struct slice key, const struct row *old) {
    if (!entry.directory)
        return;
    if (route == ROUTE_ELSEWHERE)
        notify_name(table, entry, event);
    else if (event != EVENT_ATTRIB)
        notify_name(table, entry, route == ROUTE_FILE ? EVENT_MODIFY : EVENT_NONE);
    if (event != EVENT_ATTRIB)
        notify_revisions(table, entry, route, event == EVENT_UNLINK ? event : EVENT_WRITE, key,
                         old);
}

static void notify_partition(const struct table *table, struct dir_entry entry, struct value hash,
                             enum route route, int gain) {
    if (!entry.directory || !helper_ready() ||
        (route != ROUTE_ELSEWHERE && !queue_find(entry.directory, entry.name)))
        return;
    struct notification *notification =
        queue_add(NOTIFY_PARTITION, entry.directory, entry.name, table, hash.body);
    if (notification)
        notification->gained += gain;
}

static void notify_stream(const struct table *table, const struct inode *directory) {
    if (!directory || table->definition->stream == STREAM_OFF)
        return;
    for (struct inode *inode = NULL; (inode = inode_next(directory, SLICE(".stream"), inode));)
        if (inode->kind == INODE_VIRTUAL)
            notify_inode(NOTIFY_STREAM, table, inode, EVENT_WRITE, SLICE(""));
}

/* ---- Items ---- */

/* Whether a partition has come or gone with its item is not known here, so the table's time moves
 * in any case. */
static void move_times(const struct table *table, struct inode *top, struct dir_entry partition) {
    dir_times_move((struct dir_key){table->branch, table, SLICE("")}, true);
    cache_touch_directory(top);
    if (!partition.name.size)
        return;
    struct inode *directory = directory_at(partition);
    dir_times_move((struct dir_key){table->branch, table, partition.name}, directory != NULL);
    cache_touch_directory(directory);
}

static void notify_item(const struct table *table, struct value key, enum event event,
                        const struct row *old) {
    static struct buf partition_name, item_name;
    const struct key_schema *keys = &table->definition->keys;
    const struct op *op = op_current();
    struct dir_entry table_entry = entry_of_table(table);
    struct inode *top = directory_at(table_entry);
    struct value hash = map_get(key, hash_key(keys)->name);
    struct dir_entry partition = {NULL, SLICE("")};
    struct dir_entry item = {top, SLICE("")};
    if (sort_key(keys)->type) {
        partition = entry_of(top, hash, NAME_DIRECTORY, &partition_name);
        item.directory = directory_at(partition);
    }
    if (item.directory)
        item = entry_of(item.directory,
                        partition.name.size ? map_get(key, sort_key(keys)->name) : hash, NAME_ITEM,
                        &item_name);
    /* An adoption makes items of files that already have their names. */
    bool adopted = event == EVENT_CREATE && subtree_table_locked(table);
    enum route route = adopted || is_named(op, table_entry) || is_named(op, partition)
                           ? ROUTE_NAME
                           : route_to(op, item);
    if (route == ROUTE_ELSEWHERE && (event == EVENT_CREATE || event == EVENT_UNLINK))
        move_times(table, top, partition);
    if (event == EVENT_CREATE)
        notify_partition(table, partition, hash, route, 1);
    notify_document(table, item, route, event, key.body, old);
    if (event == EVENT_UNLINK)
        notify_partition(table, partition, hash, route, -1);
    if (event != EVENT_ATTRIB)
        notify_stream(table, top);
}

static void item_changed(void *context, const struct table *table, struct value key,
                         const struct row *old, const struct row *new) {
    cache.item_changed(context, table, key, old, new);
    if (superblock.view)
        view_item_changed(table, key);
    if (!old || !old->item.type)
        notify_item(table, key, EVENT_CREATE, &(struct row){0});
    else if (!new || !new->item.type)
        notify_item(table, key, EVENT_UNLINK, old);
    else
        notify_item(table, key, old->revision == new->revision ? EVENT_ATTRIB : EVENT_WRITE, old);
}

void changes_notify_record(const struct table *table, const struct change *change) {
    static const enum event events[] = {[CHANGE_INSERT] = EVENT_CREATE,
                                        [CHANGE_MODIFY] = EVENT_WRITE,
                                        [CHANGE_REMOVE] = EVENT_UNLINK};
    notify_item(table, change->key, events[change->event], &(struct row){0});
}

/* ---- Tables and branches ---- */

/* Finding what lay below takes a look at every inode, so it is put off until a watcher is known. */
static void notify_subtree(const struct table *table, struct inode *top) {
    if (top && helper_ready())
        queue_add(NOTIFY_SUBTREE, top, SLICE("/"), table, SLICE(""));
}

void changes_notify_below(const struct inode *top) {
    for (struct inode *inode = NULL; (inode = inode_next_below(top, inode));) {
        bool directory = inode->kind == INODE_DIRECTORY;
        if (inode->announced || inode->kind == INODE_VIRTUAL || inode->kind == INODE_LINK)
            continue;
        inode->retired = true;
        notify_without_attributes(NULL, inode, directory ? EVENT_RMDIR : EVENT_UNLINK);
    }
}

/* The directory of a table, or with NULL of a branch, has got its name or lost it. False if the
 * kernel announces that by itself. */
static bool notify_directory(const struct table *table, struct dir_entry entry, enum event event) {
    bool named = is_named(op_current(), entry);
    notify_name(table, entry, named ? EVENT_NONE : event);
    if (table && !named)
        dir_times_move((struct dir_key){table->branch, NULL, SLICE("")}, true);
    return !named;
}

static void table_changed(void *context, const struct table *old, const struct table *new) {
    struct inode *directory = old ? directory_at(entry_of_table(old)) : NULL;
    cache.table_changed(context, old, new);
    view_table_changed(old, new);
    if (old)
        dir_times_follow(old, new);
    if (!old || !new || strcmp(old->name, new->name) != 0) {
        if (old && notify_directory(old, entry_of_table(old), EVENT_RMDIR) && !new && directory) {
            notify_inode(NOTIFY_RETIRED, old, directory, EVENT_RMDIR, SLICE(""));
            notify_subtree(old, directory);
        }
        if (new)
            notify_directory(new, entry_of_table(new), EVENT_MKDIR);
    }
    if (old && new != NULL && !slice_equal(buf_slice(&old->text), buf_slice(&new->text))) {
        struct dir_entry entry = {directory, SLICE(DEFINITION_NAME)};
        notify_document(new, entry, route_to(op_current(), entry),
                        old->definition ? EVENT_WRITE : EVENT_CREATE, SLICE(""),
                        &(struct row){.text_size = old->text.size});
    }
}

static void branch_changed(void *context, struct slice name, bool exists) {
    struct dir_entry entry = {cache_branches(), name};
    struct inode *root = exists ? NULL : directory_at(entry);
    cache.branch_changed(context, name, exists);
    if (!exists) {
        view_branch_discarded(name);
        compat_branch_discarded(name);
    }
    dir_times_follow_branch(name);
    if (notify_directory(NULL, entry, exists ? EVENT_MKDIR : EVENT_RMDIR) && root)
        notify_inode(NOTIFY_RETIRED, NULL, root, EVENT_RMDIR, SLICE(""));
    notify_subtree(NULL, root);
}

/* ---- Side files ---- */

void changes_notify_side(const struct table *table, struct inode *directory,
                         const struct named_entry *side, enum event event) {
    struct slice name = slice_of(side->name);
    notify_name(table, (struct dir_entry){directory, name}, event);
    if (event == EVENT_CREATE || event == EVENT_MKDIR)
        return;
    for (struct inode *inode = NULL; (inode = inode_next(directory, name, inode));) {
        if (side->entry.directory
                ? inode->kind != INODE_DIRECTORY || inode->retired
                : inode->kind != INODE_SIDE_FILE || inode->revision != side->entry.id)
            continue;
        inode->retired |= event != EVENT_WRITE;
        notify_without_attributes(table, inode, event);
        if (event == EVENT_RMDIR)
            notify_subtree(table, inode);
    }
}

static void settle(void *context) {
    view_settle();
    cache.settle(context);
}

void changes_observe(void) {
    struct observer observer = cache = cache_observer();
    observer.item_changed = item_changed;
    observer.table_changed = table_changed;
    observer.branch_changed = branch_changed;
    observer.settle = settle;
    db_observe(superblock.db, &observer);
}

#include "fs/notify/stub.h"

#include <unistd.h>

#include "fs/inode/cache.h"
#include "fs/inode/drop.h"
#include "fs/inode/handle.h"
#include "fs/meta/lookup.h"
#include "fs/notify/helper.h"

/* With any other error the kernel would drop the name, perhaps from under a process. */
#define REFUSAL ERR_INTERRUPTED

static const struct notification *current;
static struct db *current_db;
static struct inode *placeholder; /* once the helper has been shown it */
static struct inode *hidden_directory;

static bool is_about_inode(void) {
    return current->kind == NOTIFY_RETIRED || current->kind == NOTIFY_STREAM;
}

bool stub_call(const struct notification *notification, struct db *db) {
    current = notification;
    current_db = db;
    /* The kernel locks a directory for a call on a name in it, and for its own removal. */
    struct inode *inode = notification->inode;
    drops_guard(inode->kind == INODE_DIRECTORY ? inode : inode_root());
    AUTO_BUF path = {0};
    if (is_about_inode())
        buf_printf(&path, "%s/inode", helper_secret());
    else
        inode_add_path(&path, inode, notification->name);
    bool done =
        !path.failed && !task_interrupted() && helper_call(notification->event, buf_slice(&path));
    drops_guard(NULL);
    current = NULL;
    if (placeholder)
        inode_forget(placeholder, 1);
    placeholder = NULL;
    return done;
}

void stub_free(void) {
    if (hidden_directory)
        inode_forget(hidden_directory, 1);
    hidden_directory = NULL;
}

/* ---- Attributes ---- */

static uint64_t ino_of(const struct inode *inode) {
    AUTO_DENTRY dentry = {0};
    inode_add_path(&dentry.text, inode, NULL);
    return dentry_ino(&dentry);
}

static int describe_made_up(struct inode *inode, struct entry *entry) {
    struct file_attrs attrs = {ATTR_MODE | ATTR_UID | ATTR_GID, S_IRWXU, geteuid(), getegid(), {0}};
    mode_t type = inode->kind == INODE_DIRECTORY ? S_IFDIR : S_IFREG;
    *entry = (struct entry){inode, .attributes = attributes_of(type, &attrs, ino_of(inode), 0)};
    return OK;
}

static bool is_root(const struct inode *inode) {
    return !inode->parent || inode->parent == cache_branches();
}

/* As dir_at, but without a wait: the only table on the way is the notification's. */
static bool find_dir(struct dir *dir, struct db *db, const struct inode *inode) {
    const struct table *table = current ? current->table : NULL;
    size_t depth = 0;
    for (const struct inode *each = inode; !is_root(each); each = each->parent)
        depth++;
    dir_of_table(dir, db, NULL);
    for (size_t level = 1; level <= depth; level++) {
        const struct inode *step = inode;
        for (size_t up = level; up < depth; up++)
            step = step->parent;
        struct side_entry side;
        struct error ignored;
        if (table && level == 1)
            dir_of_table(dir, db, table);
        else if (dir_find(dir, slice_of(step->name), &side, &ignored) == OK && side.directory)
            dir_of_side(dir, db, table, side.id);
        else if (table && level == 2 && table_has_partitions(table))
            dir_of_partition(dir, db, table, slice_of(step->name));
        else
            return false;
    }
    return true;
}

/* A directory on the way to the name, or one that has gone. */
static int describe_directory(struct inode *inode, struct entry *entry) {
    if (inode_orphaned(inode) || inode == cache_branches())
        return describe_made_up(inode, entry);
    struct db *db = inode->parent ? current_db : superblock.db;
    if (!db)
        return REFUSAL;
    AUTO_DIR dir = {0};
    AUTO_LOOKUP lookup = {0};
    struct error ignored;
    if (!find_dir(&dir, db, inode) || lookup_of_dir(&lookup, &dir, ino_of(inode), &ignored))
        return REFUSAL;
    *entry = (struct entry){inode, .attributes = lookup.attributes};
    return OK;
}

static int describe_subject(struct inode *inode, struct entry *entry) {
    *entry = (struct entry){.inode = inode};
    if (inode->kind == INODE_DIRECTORY)
        return describe_directory(inode, entry);
    if (inode->kind == INODE_VIRTUAL)
        return OK;
    if (handle_speaking_for(inode) || (inode->kind == INODE_SIDE_FILE && inode_is_open(inode)))
        return REFUSAL;
    if (inode_keeps(inode))
        entry->attributes = inode->use->attributes;
    else
        memcpy(&entry->attributes, current->detail.data, sizeof entry->attributes);
    return OK;
}

static bool is_on_the_way(const struct inode *inode) {
    for (const struct inode *each = current->inode; each; each = each->parent)
        if (each == inode)
            return !inode->parent || !is_about_inode();
    return false;
}

/* ERR_STALE sends the kernel from a name that it has kept back to stub_lookup. */
int stub_attributes(struct inode *inode, struct entry *entry) {
    if (inode == hidden_directory || inode == placeholder)
        return describe_made_up(inode, entry);
    if (!inode->parent || (current && is_on_the_way(inode)))
        return describe_directory(inode, entry);
    return current && inode == current->inode ? describe_subject(inode, entry) : ERR_STALE;
}

/* ---- Names ---- */

static int show(struct inode *inode, struct entry *entry) {
    if (!inode)
        return ERR_NO_MEMORY;
    TRY(stub_attributes(inode, entry));
    inode->holds++;
    return OK;
}

static struct inode *make_up(struct inode *parent, const char *name, enum inode_kind kind) {
    struct inode *inode = inode_new_private(parent, slice_of(name), kind, 0);
    if (inode)
        inode->announced = true;
    return inode;
}

static int show_placeholder(struct entry *entry) {
    if (!placeholder)
        placeholder = make_up(current->inode, current->name,
                              current->event == EVENT_RMDIR ? INODE_DIRECTORY : INODE_DOCUMENT);
    return show(placeholder, entry);
}

/* A directory that has gone is shown too, unless another has taken its name. */
static int show_on_the_way(const struct inode *parent, const char *name, struct entry *entry) {
    const struct inode *named = inode_find(parent, slice_of(name));
    for (struct inode *each = current->inode; each->parent; each = each->parent)
        if (each->parent == parent && !strcmp(each->name, name) && (!named || named == each))
            return show(each, entry);
    return REFUSAL;
}

static bool is_removal(enum event event) {
    return event == EVENT_UNLINK || event == EVENT_RMDIR;
}

/* Whether the name has changed again, so that this event could come after a later one that the
 * kernel has sent by itself. */
static bool is_overtaken(void) {
    const struct notification *later =
        current->kind == NOTIFY_NAME ? queue_find(current->inode, slice_of(current->name)) : NULL;
    return later && (later->event == EVENT_NONE ||
                     (is_removal(current->event) && later->event == EVENT_MODIFY));
}

static bool is_subject(const struct inode *parent, const char *name) {
    return current && parent == current->inode && !strcmp(name, current->name);
}

int stub_lookup(struct inode *parent, const char *name, struct entry *entry) {
    if (!parent->parent && !strcmp(name, helper_secret())) {
        if (!hidden_directory)
            hidden_directory = make_up(parent, name, INODE_DIRECTORY);
        return show(hidden_directory, entry);
    }
    if (!current || (is_about_inode() != (parent == hidden_directory)))
        return REFUSAL;
    if (is_about_inode())
        return show(current->inode, entry);
    if (!is_subject(parent, name))
        return show_on_the_way(parent, name, entry);
    if (is_overtaken())
        return REFUSAL;
    bool makes = current->event == EVENT_CREATE || current->event == EVENT_MKDIR;
    return makes ? ERR_NOT_FOUND : show_placeholder(entry);
}

/* A new directory gets its real inode, which a process may already be in. */
int stub_make(struct inode *parent, const char *name, struct entry *entry) {
    if (!is_subject(parent, name))
        return REFUSAL;
    if (current->event != EVENT_MKDIR)
        return show_placeholder(entry);
    struct inode *inode = inode_get(parent, slice_of(name), INODE_DIRECTORY, 0);
    int status = inode ? describe_directory(inode, entry) : ERR_NO_MEMORY;
    if (status && inode)
        inode_forget(inode, 1);
    return status;
}

/* Without a lookup, the kernel is about to remove a real inode whose name it had kept. */
int stub_remove(void) {
    return current && (placeholder || is_about_inode()) ? OK : ERR_STALE;
}

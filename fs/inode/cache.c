#include "fs/inode/cache.h"

#include "fs/inode/drop.h"
#include "fs/inode/removed.h"

#define ITEM_LEASE (86400 * SECONDS)
/* A directory's name is never dropped while it exists, since that would unhook whoever is in it. */
#define DIRECTORY_LEASE SECONDS
/* A revision's attributes stay true, and each lookup of a name that is not leased renews them. */
#define REVISION_TIME SECONDS

/* Items that have just changed under their readers, by inode number. */
static struct lru contended = {.capacity = MEMO_BYTES_LIMIT, .lifetime = SECONDS};
static uint64_t change_count;

uint64_t cache_changes(void) {
    return change_count;
}

/* ---- Leases ---- */

int64_t cache_lease_time(const struct dentry *dentry, const struct lookup *lookup) {
    const struct db_traits *traits = db_traits(dentry->db);
    bool item = lookup->kind == INODE_DOCUMENT && dentry->path.kind != PATH_DEFINITION;
    enum path_kind kind = dentry->path.kind;
    if (kind == PATH_MOMENTS || kind == PATH_BRANCHES ||
        kind == PATH_BRANCH) /* they lead to homes */
        return DIRECTORY_LEASE;
    if (!dentry->home || lookup->level || (!item && lookup->kind != INODE_DIRECTORY))
        return 0;
    if (item && lru_find(&contended, lookup->attributes.st_ino, SLICE("")))
        return 0;
    if (!traits->sees_all_changes)
        return traits->cache_time;
    return item ? ITEM_LEASE : DIRECTORY_LEASE;
}

void cache_lease(const struct dentry *dentry, struct inode *inode, const struct lookup *lookup,
                 struct entry *entry) {
    assert(!inode->retired && lookup_matches(lookup, inode));
    int64_t lease = cache_lease_time(dentry, lookup);
    inode->leased |= lease > 0;
    *entry = (struct entry){inode, lookup->attributes, lease, lease};
    if (!lease && lookup->kind == INODE_DOCUMENT)
        entry->attribute_time = REVISION_TIME;
}

int cache_entry(const struct dentry *dentry, struct inode *parent, struct slice name,
                const struct lookup *lookup, struct entry *entry, struct error *err) {
    struct inode *inode = inode_get(parent, name, lookup->kind, lookup->revision);
    if (!inode)
        return FAIL_NO_MEMORY(err);
    cache_lease(dentry, inode, lookup, entry);
    return OK;
}

int cache_keep(const struct dentry *dentry, struct inode *inode, const struct lookup *lookup,
               struct error *err) {
    TRY(inode_use(inode, err));
    struct inode_use *use = inode->use;
    AUTO_BUF rendered = {0};
    struct slice text = dentry_text(dentry, &lookup->held.row, &rendered);
    TRY(buf_status(&rendered, err));
    TRY(memory_hold(&use->cost, sizeof(*use), err));
    TRY(stash_put(&use->text, &read_pool, text, err));
    use->kept = true;
    use->revision = lookup->held.row.revision;
    use->attributes = lookup->attributes;
    return OK;
}

int cache_private_entry(const struct dentry *dentry, struct inode *parent,
                        const struct lookup *lookup, struct entry *entry, struct error *err) {
    struct inode *inode =
        inode_new_private(parent, dentry->path.name, lookup->kind, lookup->revision);
    if (!inode)
        return FAIL_NO_MEMORY(err);
    bool document = lookup->kind == INODE_DOCUMENT;
    int status = document ? cache_keep(dentry, inode, lookup, err) : OK;
    if (status)
        inode_forget(inode, 1);
    else
        *entry = (struct entry){inode, lookup->attributes, 0, document ? REVISION_TIME : 0};
    return status;
}

/* ---- Second tries ---- */

/* A thread makes one call at a time, so these go by its id. Callers in other pid namespaces all
 * have the id 0, and share a memo that only time ends. */
struct retry {
    const struct inode *refused; /* NULL once a name has been looked up again */
    uint64_t name;               /* a hash of that name */
};

static struct lru retries = {.capacity = MEMO_BYTES_LIMIT, .lifetime = 10 * SECONDS};

int cache_ask_retry(struct op *op, const struct inode *inode, struct error *err) {
    struct retry *retry = lru_add(&retries, op->pid, SLICE(""), sizeof(*retry));
    if (!retry)
        return FAIL_NO_MEMORY(err);
    /* Only a document's caller can come back, and a lookup of anything else leaves this memo. */
    retry->refused = inode->kind == INODE_DOCUMENT ? inode : inode_root();
    return FAIL(err, ERR_STALE, "the file has been replaced");
}

bool cache_came_back(const struct op *op, const struct inode *inode) {
    const struct retry *retry = lru_find(&retries, op->pid, SLICE(""));
    return retry && retry->refused == inode && op->pid;
}

bool cache_retrying(struct op *op, const struct inode *parent, struct slice name) {
    struct retry *retry = lru_find(&retries, op->pid, SLICE(""));
    if (!retry || !op->pid)
        return retry != NULL;
    uint64_t hash = inode_name_hash(parent, name);
    if (!retry->refused && retry->name != hash) {
        cache_end_retry(op);
        return false;
    }
    *retry = (struct retry){NULL, hash};
    return true;
}

void cache_end_retry(struct op *op) {
    if (op->pid)
        lru_remove(&retries, op->pid, SLICE(""));
}

/* ---- Hearing of changes ---- */

static struct buf scratch; /* a name is spelled here, inside a commit that can no longer fail */

int cache_init(struct error *err) {
    buf_reserve(&scratch, sizeof("%XX") * HASH_KEY_LIMIT);
    return buf_status(&scratch, err);
}

static bool named_by_caller(const struct inode *inode) {
    const struct op *op = op_current();
    for (size_t i = 0; op && i < COUNT_OF(op->locked); i++) {
        const struct locked *locked = &op->locked[i];
        if (locked->directory == inode->parent && locked->name &&
            !strcmp(locked->name, inode->name))
            return true;
    }
    return false;
}

bool cache_drop_attributes(const struct inode *inode) {
    return superblock.kernel.drop_attributes(inode);
}

void cache_touch_directory(struct inode *inode) {
    if (!inode || !inode->leased)
        return;
    cache_drop_attributes(inode);
    inode->leased = false;
}

void cache_revoke(struct inode *inode) {
    inode->retired = true;
    if (inode->leased && (!cache_drop_attributes(inode) || inode_is_open(inode)))
        drop_name(inode);
    inode->leased = false;
}

static struct slice spell(struct value key, enum name_form form) {
    buf_clear(&scratch);
    name_add(&scratch, &key, 1, form);
    return buf_slice(&scratch);
}

static struct inode *directory_for(const struct inode *parent, struct value key) {
    return parent ? inode_find(parent, spell(key, NAME_DIRECTORY)) : NULL;
}

struct inode *cache_branches(void) {
    return inode_find(inode_root(), SLICE(BRANCHES_NAME));
}

struct inode *cache_branch(struct inode *root, struct slice branch) {
    if (!branch.size)
        return root;
    const struct inode *branches = inode_find(root, SLICE(BRANCHES_NAME));
    return branches ? inode_find(branches, branch) : NULL;
}

struct inode *cache_root(struct slice branch) {
    return cache_branch(inode_root(), branch);
}

static struct inode *root_of(const struct table *table) {
    return cache_root(slice_of(table->branch));
}

struct inode *cache_table(struct inode *root, const struct table *table) {
    struct value name = {VALUE_S, slice_of(table->name)};
    return directory_for(cache_branch(root, slice_of(table->branch)), name);
}

static struct inode *table_inode(const struct table *table) {
    return cache_table(inode_root(), table);
}

struct inode *cache_item_directory(struct inode *root, const struct table *table, struct value key,
                                   struct slice *name) {
    const struct key_schema *keys = &table->definition->keys;
    struct inode *directory = cache_table(root, table);
    struct value last = map_get(key, hash_key(keys)->name);
    if (sort_key(keys)->type) {
        directory = directory_for(directory, last);
        last = map_get(key, sort_key(keys)->name);
    }
    *name = directory ? spell(last, NAME_ITEM) : SLICE("");
    return directory;
}

void cache_note_contended(const struct table *table, struct value key) {
    lru_add(&contended, item_ino(table, key.body), SLICE(""), 0);
}

static bool is_present(const struct row *row) {
    return row && row->item.type;
}

static void item_changed(void *context, const struct table *table, struct value key,
                         const struct row *old, const struct row *new) {
    (void)context;
    change_count++;
    if (is_present(old) && !is_present(new))
        times_note_removal(table, key, old);
    struct slice name;
    struct inode *directory = cache_item_directory(inode_root(), table, key, &name);
    if (!directory)
        return;
    if (is_present(old) != is_present(new))
        cache_touch_directory(directory);
    struct inode *inode = inode_find(directory, name);
    if (!inode)
        return;
    if (is_present(new) && new->revision == inode->revision) {
        cache_drop_attributes(inode); /* only its mode, owner or time has changed */
        return;
    }
    /* An item that changes under its readers is not leased for a while. */
    if (is_present(new))
        cache_note_contended(table, key);
    if (!is_present(new) && named_by_caller(inode))
        return;
    cache_revoke(inode);
    if (!is_present(new)) {
        removed_add(inode);
        drop_removed();
    }
}

static void follow_rename(const struct table *old, const struct table *new) {
    struct inode *inode = table_inode(old);
    if (inode && !named_by_caller(inode)) /* the old name may be another table's by now */
        drop_name(inode);
    spell((struct value){VALUE_S, slice_of(new->name)}, NAME_DIRECTORY);
    inode_move(inode, root_of(new), buf_text(&scratch));
}

static void table_changed(void *context, const struct table *old, const struct table *new) {
    (void)context;
    change_count++;
    cache_touch_directory(root_of(old ? old : new));
    if (!new)
        times_note_drop();
    if (old && new != NULL && strcmp(old->name, new->name) != 0)
        follow_rename(old, new);
    struct inode *inode = old && !new ? table_inode(old) : NULL;
    if (inode && !named_by_caller(inode)) {
        inode->retired = true;
        drop_name(inode);
    }
}

static void branch_changed(void *context, struct slice name, bool exists) {
    (void)context;
    change_count++;
    cache_touch_directory(cache_branches());
    struct inode *inode = exists ? NULL : cache_root(name);
    if (inode && !named_by_caller(inode)) {
        inode->retired = true;
        drop_name(inode);
    }
}

static void choose_time(void *context, const struct table *table, struct value key,
                        const struct row *old, struct timespec *time) {
    (void)context;
    times_choose_for_item(table, key, is_present(old) ? old : NULL, time);
}

struct observer cache_observer(void) {
    return (struct observer){NULL,          choose_time,  item_changed,
                             table_changed, drops_settle, branch_changed};
}

/* Touches the directories on the way to the home of `dentry`, and returns its inode or NULL. */
static struct inode *touch_home(const struct dentry *dentry) {
    const struct path *path = &dentry->path;
    struct inode *inode = dentry->home || !path->table ? NULL : table_inode(path->table);
    struct slice rest = buf_slice(&path->side);
    if (!path->table && path->save == SAVE_CLOBBER)
        inode = cache_root(
            slice_of(dentry->volume && dentry->volume->branch ? dentry->volume->branch : ""));
    if (inode && path->partition.size) {
        cache_touch_directory(inode);
        inode = inode_find(inode, buf_slice(&path->partition));
    }
    while (inode) {
        cache_touch_directory(inode);
        if (!rest.size)
            break;
        inode = inode_find(inode, slice_take_until(&rest, '/'));
    }
    return inode;
}

void cache_touch_home(const struct dentry *dentry) {
    touch_home(dentry);
}

void cache_drop_home(const struct dentry *dentry) {
    const struct inode *inode = touch_home(dentry);
    if (!inode || !inode->parent)
        return;
    drop_name(inode);
    drops_settle(NULL);
}

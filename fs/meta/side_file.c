#include "fs/meta/side_file.h"

#include "fs/inode/drop.h"
#include "fs/meta/file_text.h"
#include "fs/meta/side_bytes.h"

/* How long after its first write a rewrite may still be taken back. From then on its bytes have
 * been promised, as an item's are. The time that its writes spend in the daemon does not count,
 * since they are slowest when the disk is about to be full. Nor does the time after a bulk
 * write, which is a piece of a longer write() or of a copy, however slow the machine is. */
#define REWRITE_TIME SECONDS
enum { BULK_WRITE = 128 * 1024 };

struct side_handle {
    struct handle handle;
    struct side_file *file;
    struct volume *volume; /* counted, or NULL */
    bool cached;           /* it uses the kernel's pages */
    enum status undone;    /* why its rewrite has been taken back, or OK */
};

/* A handle has emptied the file, and the other set of chunks still holds the old content. */
struct rewrite {
    const struct side_handle *by; /* NULL if there is no rewrite */
    struct dinode old;
    int64_t deadline; /* clock_steady(); NEVER before the first write */
    int64_t paused;   /* clock_steady() at the end of the last write if that was bulk, or else 0 */
};

/* A side file that is open. */
struct side_file {
    struct hash_link link;
    unsigned users;
    struct side_ref ref;
    struct table *table; /* counted; the same as in `ref` */
    struct dinode dinode;
    struct file_text text; /* a copy, `loaded` once the stored bytes may be about to go */
    struct rewrite rewrite;
    uint64_t time_key;
    /* The kernel keeps pages for each inode, and each path to the file has an inode of its own.
     * Only one of them uses pages at a time. */
    const struct inode *cached_inode;
    unsigned cached_handles;
    bool loaded, discarded, consumed;
    bool strays; /* it has stored chunks that a removal planned earlier does not know of */
};

static struct hash_table side_files; /* those that are open, by id */
static uint64_t side_changes;        /* counts every change to one of them */

uint64_t side_new_id(void) {
    static uint64_t made;
    return superblock.first_id + ++made;
}

static struct side_file *find_open(const struct side_ref *side) {
    for (struct hash_link *link = hash_find(&side_files, side->id); link;
         link = hash_find_next(link)) {
        struct side_file *file = CONTAINER_OF(link, struct side_file, link);
        if (file->ref.db == side->db)
            return file;
    }
    return NULL;
}

bool side_is_open(const struct side_ref *side) {
    return find_open(side) != NULL;
}

static void set_table(struct side_file *file, const struct table *table) {
    table_release(&file->table);
    file->ref.table = file->table = table ? table_retain((struct table *)table) : NULL;
}

static int acquire(const struct side_ref *side, struct slice name, struct side_file **result,
                   struct error *err) {
    struct side_file *file = find_open(side);
    if (!file) {
        struct dinode dinode;
        TRY(side_dinode(side, &dinode, err));
        file = calloc(1, sizeof(*file));
        if (!file)
            return FAIL_NO_MEMORY(err);
        *file = (struct side_file){.ref = *side, .dinode = dinode, .time_key = side_time_key(name)};
        set_table(file, side->table);
        hash_insert(&side_files, &file->link, side->id);
    }
    file->users++;
    *result = file;
    return OK;
}

static void release(struct side_file **pointer) {
    struct side_file *file = *pointer;
    if (!file || --file->users)
        return;
    hash_remove(&side_files, &file->link);
    file_text_free(&file->text);
    table_release(&file->table);
    free(file);
}

static int check_unlocked(const struct side_ref *side, struct error *err) {
    if (subtree_file_locked(side->id))
        return FAIL(err, ERR_BUSY, "a rename that will take this file away is waiting for an item");
    return OK;
}

/* ---- Stored bytes ---- */

static struct side_bytes bytes_of(const struct side_ref *side, unsigned flags) {
    return (struct side_bytes){side->db, side->table, side->id, flags & DINODE_SECOND_SET};
}

static int read_stored(const struct side_ref *side, const struct dinode *dinode, uint64_t offset,
                       size_t size, struct buf *out, struct error *err) {
    struct side_bytes bytes = bytes_of(side, dinode->flags);
    uint64_t left = offset < dinode->size ? dinode->size - offset : 0;
    return side_bytes_read(&bytes, offset, size < left ? size : left, out, err);
}

/* Adds to `edits` the end of the set that `flags` choose, from `size` on. */
static int cut_stored(struct edits *edits, const struct side_ref *side, unsigned flags,
                      uint64_t size, struct error *err) {
    struct side_bytes bytes = bytes_of(side, flags);
    return side_bytes_cut(edits, &bytes, size, err);
}

static int delete_stored(struct edits *edits, const struct side_ref *side, struct error *err) {
    edits_delete(edits, side->table, ID_KEY(SIDE_DINODE, side->id));
    TRY(cut_stored(edits, side, 0, 0, err));
    return cut_stored(edits, side, DINODE_SECOND_SET, 0, err);
}

static int load(struct side_file *file, struct error *err) {
    if (file->loaded)
        return OK;
    TRY(memory_hold(&file->text.held, file->dinode.size, err));
    TRY(read_stored(&file->ref, &file->dinode, 0, SIZE_MAX, &file->text.bytes, err));
    file->loaded = true;
    file->rewrite.by = NULL; /* the old content is not in the copy */
    side_changes++;
    return OK;
}

int side_dinode(const struct side_ref *side, struct dinode *dinode, struct error *err) {
    const struct side_file *file = find_open(side);
    if (!file)
        return dinode_read(side->db, side->table, ID_KEY(SIDE_DINODE, side->id), dinode, err);
    *dinode = file->dinode;
    return OK;
}

int side_read(const struct side_ref *side, struct buf *text, struct error *err) {
    const struct side_file *file = find_open(side);
    if (!file || !file->loaded) {
        struct dinode dinode;
        TRY(side_dinode(side, &dinode, err));
        return read_stored(side, &dinode, 0, SIZE_MAX, text, err);
    }
    buf_clear(text);
    buf_add_slice(text, buf_slice(&file->text.bytes));
    return buf_status(text, err);
}

void side_make(struct edits *edits, const struct side_ref *side, const struct dinode *dinode,
               struct slice text) {
    struct side_bytes bytes = bytes_of(side, dinode->flags);
    edits_put_dinode(edits, side->table, ID_KEY(SIDE_DINODE, side->id), dinode, SLICE(""));
    side_bytes_make(edits, &bytes, text);
}

int side_discard(struct edits *edits, const struct side_ref *side, struct error *err) {
    struct side_file *file = find_open(side);
    TRY(check_unlocked(side, err));
    TRY(delete_stored(edits, side, err));
    return file ? load(file, err) : OK;
}

void side_discarded(const struct side_ref *side, bool consumed) {
    struct side_file *file = find_open(side);
    if (file) {
        file->discarded = true;
        file->consumed = consumed;
        side_changes++;
    }
}

void side_moved(const struct side_ref *side, const struct table *table) {
    struct side_file *file = find_open(side);
    if (file)
        set_table(file, table);
    side_changes++;
}

/* ---- Changing an open file ---- */

/* One step in the store. It writes `bytes`, makes `setattr`, or ends a rewrite. */
struct change {
    const struct side_handle *by; /* or NULL */
    struct slice bytes;
    uint64_t offset;
    bool appends;
    const struct setattr *setattr;
    bool ends_rewrite;
    int64_t began; /* clock_steady() */

    /* What the file will have. */
    struct dinode dinode;
    struct rewrite rewrite;
};

static bool resizes(const struct change *change) {
    return change->setattr && change->setattr->resize;
}

static bool changes_content(const struct change *change) {
    return change->bytes.size || resizes(change);
}

static void set_time_now(const struct side_file *file, struct dinode *dinode) {
    dinode->attrs.fields |= ATTR_MTIME;
    dinode->attrs.time = times_choose(file->time_key, &dinode->attrs.time);
    dinode->flags &= ~(unsigned)DINODE_TIME_SET;
}

static int plan_write(const struct side_file *file, struct change *change, struct edits *edits,
                      struct error *err) {
    /* The kernel's idea of the end is that of one path to the file. */
    if (change->appends)
        change->offset = change->dinode.size;
    uint64_t end = change->offset + change->bytes.size;
    TRY(file_text_check_size(end, err));
    if (end > change->dinode.size)
        change->dinode.size = end;
    if (change->rewrite.deadline == NEVER)
        change->rewrite.deadline = change->began + REWRITE_TIME;
    struct side_bytes bytes = bytes_of(&file->ref, change->dinode.flags);
    return file->discarded ? OK
                           : side_bytes_write(edits, &bytes, change->offset, change->bytes, err);
}

static int plan_resize(const struct side_file *file, struct change *change, struct edits *edits,
                       struct error *err) {
    struct dinode *dinode = &change->dinode;
    uint64_t size = change->setattr->size;
    TRY(file_text_check_size(size, err));
    if (!size && dinode->size && change->by && !change->rewrite.by && !file->loaded) {
        change->rewrite = (struct rewrite){change->by, *dinode, NEVER, 0};
        dinode->flags ^= DINODE_SECOND_SET;
    }
    dinode->size = size;
    return file->discarded ? OK : cut_stored(edits, &file->ref, dinode->flags, size, err);
}

/* Frees one of the two contents, unless the rewrite goes on. */
static int plan_rewrite_end(const struct side_file *file, struct change *change,
                            struct edits *edits, struct error *err) {
    struct rewrite *rewrite = &change->rewrite;
    bool own = rewrite->by == change->by;
    bool ends = changes_content(change) ? !own || change->began > rewrite->deadline
                                        : own && change->ends_rewrite;
    if (!rewrite->by || !ends)
        return OK;
    if (rewrite->by->undone) {
        change->dinode.flags = rewrite->old.flags;
        change->dinode.size = rewrite->old.size;
        change->dinode.attrs.time = rewrite->old.attrs.time;
    }
    rewrite->by = NULL;
    return cut_stored(edits, &file->ref, change->dinode.flags ^ DINODE_SECOND_SET, 0, err);
}

static int plan(const struct side_file *file, struct change *change, struct edits *edits,
                struct error *err) {
    NO_WAIT_FROM_HERE();
    const struct setattr *setattr = change->setattr;
    if (file->consumed && changes_content(change))
        return FAIL(err, ERR_FORBIDDEN,
                    "this file has become an item or a definition; open it again by its new name");
    TRY(check_unlocked(&file->ref, err));
    change->dinode = file->dinode;
    change->rewrite = file->rewrite;
    TRY(plan_rewrite_end(file, change, edits, err));
    if (change->bytes.size)
        TRY(plan_write(file, change, edits, err));
    if (resizes(change))
        TRY(plan_resize(file, change, edits, err));
    if (changes_content(change) || (setattr && setattr->touch))
        set_time_now(file, &change->dinode);
    if (setattr)
        file_attrs_merge(&change->dinode.attrs, &setattr->attrs);
    if (setattr && (setattr->attrs.fields & ATTR_MTIME))
        change->dinode.flags |= DINODE_TIME_SET;
    if (!file->discarded)
        edits_put_dinode(edits, file->table, ID_KEY(SIDE_DINODE, file->ref.id), &change->dinode,
                         SLICE(""));
    return OK;
}

static int change_copy(struct side_file *file, const struct change *change, struct error *err) {
    if (!file->loaded)
        return OK;
    file->strays |= !file->discarded;
    TRY(file_text_resize(&file->text, change->dinode.size, err));
    return file_text_write(&file->text, change->offset, change->bytes, err);
}

/* ERR_STALE if another task may have spoiled the plan while this one waited for room. */
static int try_change(struct side_file *file, struct change *change, struct error *err) {
    TRY(subtree_await_table(file->table, err));
    AUTO_TABLE *table = file->table ? table_retain(file->table) : NULL;
    AUTO_EDITS edits = {0};
    struct write write = {.billing = BILL_FREE};
    struct reservation *reservation = NULL;
    TRY(plan(file, change, &edits, err));
    if (!file->discarded)
        TRY(side_prepare(file->ref.db, &edits, &write, &reservation, err));
    int status = subtree_table_locked(table) ? ERR_STALE : check_unlocked(&file->ref, err);
    if (!status)
        status = change_copy(file, change, err);
    if (status) {
        db_abandon(file->ref.db, reservation);
        return status;
    }
    /* Other calls see a commit while it waits for the disk. */
    struct dinode dinode = file->dinode;
    struct rewrite rewrite = file->rewrite;
    uint64_t changes = ++side_changes;
    file->dinode = change->dinode;
    file->rewrite = change->rewrite;
    status = reservation ? db_commit(file->ref.db, reservation, err) : OK;
    if (status && changes == side_changes) {
        file->dinode = dinode;
        file->rewrite = rewrite;
    }
    return status;
}

int side_prepare(struct db *db, struct edits *edits, struct write *write,
                 struct reservation **reservation, struct error *err) {
    uint64_t changes = side_changes;
    TRY(edits_attach(edits, write, err));
    TRY(db_prepare(db, write, reservation, err));
    if (changes == side_changes)
        return OK;
    db_abandon(db, *reservation);
    return FAIL(err, ERR_STALE, "a side file has changed meanwhile");
}

/* `through` is the inode by which the kernel knows of the change, or NULL. May wait. */
static int make_change(struct side_file *file, const struct inode *through, struct change *change,
                       struct error *err) {
    int status;
    struct rewrite *rewrite = &file->rewrite;
    change->began = clock_steady();
    if (rewrite->paused && changes_content(change)) {
        rewrite->deadline = time_after(rewrite->deadline, change->began - rewrite->paused);
        rewrite->paused = 0;
    }
    do
        status = try_change(file, change, err);
    while (status == ERR_STALE);
    if (!status && file->cached_handles && file->cached_inode != through && changes_content(change))
        drop_pages(file->cached_inode);
    return status;
}

int side_set(const struct dentry *dentry, const struct side_ref *side,
             const struct setattr *setattr, struct error *err) {
    CLEANUP(release) struct side_file *file = NULL;
    TRY(acquire(side, dentry->path.name, &file, err));
    return make_change(file, NULL, &(struct change){.setattr = setattr}, err);
}

void side_renamed(const struct side_ref *side, struct slice name, const struct stat *replaced) {
    CLEANUP(release) struct side_file *file = NULL;
    struct error ignored; /* the rename stands, and the next change mends the time */
    if (acquire(side, name, &file, &ignored))
        return;
    file->time_key = side_time_key(name);
    struct timespec time = times_shown(file->dinode.attrs.time);
    bool alike = replaced && replaced->st_mtime == time.tv_sec &&
                 (uint64_t)replaced->st_size == file->dinode.size;
    bool taken = times_taken_lately(file->time_key, time);
    if ((file->dinode.flags & DINODE_TIME_SET) || (!alike && !taken))
        return;
    times_note_read(file->time_key, time);
    make_change(file, NULL, &(struct change){.setattr = &(struct setattr){.touch = true}},
                &ignored);
}

int side_note_removal(const struct side_ref *side, struct slice name, struct error *err) {
    struct dinode dinode;
    TRY(side_dinode(side, &dinode, err));
    times_note_replaced(side_time_key(name), dinode.attrs.time);
    return OK;
}

/* ---- Handles ---- */

static struct side_handle *side_of(struct handle *handle) {
    return (struct side_handle *)handle;
}

static int read_side(struct op *op, struct handle *handle, uint64_t offset, size_t size,
                     struct slice *bytes, struct error *err) {
    (void)op;
    const struct side_file *file = side_of(handle)->file;
    if (file->loaded) {
        *bytes = slice_window(buf_slice(&file->text.bytes), offset, size);
        return OK;
    }
    static struct buf window; /* borrowed until a wait, so all reads can share it */
    TRY(read_stored(&file->ref, &file->dinode, offset, size, &window, err));
    *bytes = buf_slice(&window);
    return OK;
}

/* If this fails, the content that is not needed stays until the file is next rewritten or removed.
 */
static void end_rewrite(struct side_handle *side) {
    struct error ignored;
    if (side->file->rewrite.by == side)
        make_change(side->file, NULL, &(struct change){.by = side, .ends_rewrite = true}, &ignored);
}

static int write_side(struct op *op, struct handle *handle, uint64_t offset, struct slice *bytes,
                      struct error *err) {
    struct side_handle *side = side_of(handle);
    struct rewrite *rewrite = &side->file->rewrite;
    if (side->undone)
        return FAIL(err, side->undone,
                    "an earlier write failed, so the file has its old content; open it again");
    struct change change = {.by = side, .bytes = *bytes, .offset = offset, .appends = op->appends};
    int status = make_change(side->file, handle->inode, &change, err);
    bool early = rewrite->by == side && change.began <= rewrite->deadline;
    if (early) {
        int64_t now = clock_steady();
        rewrite->deadline = time_after(rewrite->deadline, now - change.began);
        rewrite->paused = change.bytes.size >= BULK_WRITE ? now : 0;
    }
    if ((status == ERR_NO_SPACE || status == ERR_TOO_LARGE) && early) {
        side->undone = (enum status)status;
        end_rewrite(side);
        error_hint(err, "The file keeps its old content.");
    }
    return status;
}

/* A shell closes a copy of the descriptor before it writes. */
static int flush_side(struct op *op, struct handle *handle, bool final, struct error *err) {
    (void)op, (void) final, (void)err;
    if (side_of(handle)->file->rewrite.deadline != NEVER)
        end_rewrite(side_of(handle));
    return OK;
}

static int set_side(struct op *op, struct handle *handle, const struct setattr *setattr,
                    struct error *err) {
    (void)op;
    struct side_handle *side = side_of(handle);
    if (db_traits(side->file->ref.db)->read_only)
        return FAIL(err, ERR_READ_ONLY, "a snapshot or a past moment is read-only");
    struct change change = {.by = setattr->handle == handle ? side : NULL, .setattr = setattr};
    TRY(make_change(side->file, handle->inode, &change, err));
    if (change.by && setattr->resize && !setattr->size)
        side->undone = OK;
    return OK;
}

static int side_attributes(struct handle *handle, struct stat *attributes, struct error *err) {
    (void)err;
    const struct side_file *file = side_of(handle)->file;
    *attributes = attributes_of(S_IFREG, &file->dinode.attrs, handle->ino, file->dinode.size);
    attributes->st_nlink = !file->discarded;
    return OK;
}

static void sweep_strays(const struct side_file *file) {
    AUTO_EDITS edits = {0};
    struct error ignored; /* they only take room */
    if (delete_stored(&edits, &file->ref, &ignored) == OK)
        edits_apply(file->ref.db, &edits, &ignored);
}

static void release_side(struct op *op, struct handle *handle) {
    (void)op;
    struct side_handle *side = side_of(handle);
    struct side_file *file = side->file;
    if (file) {
        file->cached_handles -= side->cached;
        end_rewrite(side);
        if (file->rewrite.by == side) {
            file->rewrite.by = NULL;
            side_changes++;
        }
        if (file->users == 1 && file->discarded && file->strays)
            sweep_strays(file);
    }
    release(&side->file);
    volume_release(side->volume);
}

static const struct handle_kind side_kind = {read_side, write_side,      flush_side,
                                             set_side,  side_attributes, release_side};

int side_open(struct op *op, const struct dentry *dentry, struct inode *inode, uint64_t id,
              int flags, struct opened *opened, struct error *err) {
    struct side_ref ref = side_at(dentry, id);
    struct handle *handle;
    TRY(handle_new(op, inode, &side_kind, sizeof(struct side_handle), side_ino(dentry, id), &handle,
                   err));
    struct side_handle *side = side_of(handle);
    side->volume = volume_retain(dentry->volume);
    int status = acquire(&ref, dentry->path.name, &side->file, err);
    struct side_file *file = side->file;
    if (!status && subtree_file_locked(id)) /* side_discard has not seen this handle */
        status = load(file, err);
    if (!status && (flags & O_TRUNC))
        status = set_side(op, handle, &(struct setattr){.resize = true, .handle = handle}, err);
    if (status) {
        handle_release(op, handle);
        return status;
    }
    if (!file->cached_handles)
        file->cached_inode = inode;
    side->cached = file->cached_inode == inode;
    file->cached_handles += side->cached;
    bool reading = !opens_for_writing(flags);
    if (reading)
        times_note_read(file->time_key, file->dinode.attrs.time);
    *opened = (struct opened){.handle = handle, .direct = !side->cached, .no_flush = reading};
    return OK;
}

int side_check_depth(const struct path *path, struct error *err) {
    if (path->kind != PATH_PARTITION || !slice_ends(path->name, SLICE(ITEM_SUFFIX)))
        return OK;
    error_set(err, ERR_VALIDATION, "this table has a sort key, so its items lie one level deeper");
    error_hint(err, "Write to TABLE/HASH/SORT.json.");
    return ERR_VALIDATION;
}

int side_check_name(const struct dentry *dentry, bool directory, struct error *err) {
    if (dentry_holds_document(dentry))
        return FAIL(err, ERR_VALIDATION, "this is the name of a file, which no directory can have");
    if (!dentry_takes_side(dentry) || (directory && dentry->path.scan))
        return FAIL(err, ERR_FORBIDDEN, "nothing can be stored under this name here");
    return directory ? OK : side_check_depth(&dentry->path, err);
}

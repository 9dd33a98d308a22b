/* rename(2). The kernel gives the source's inode the new name, whatever that name is. */
#include "fs/compat/compat.h"
#include "fs/file/writer.h"
#include "fs/inode/cache.h"
#include "fs/inode/rename_leases.h"
#include "fs/meta/side_move.h"
#include "fs/ops/make.h"
#include "fs/ops/ops.h"
#include "fs/write/define.h"
#include "fs/write/mutation.h"
#include "fs/write/protection.h"
#include "fs/write/remove.h"
#include "fs/write/resume.h"
#include "fs/write/staged.h"
#include "fs/write/updates.h"

struct move {
    struct op *op;
    const struct renaming *names;
    struct dentry from, to;
    struct lookup source, target;
    struct subtree_lock lock;
    bool replaces, no_replace;
};

static void move_free(struct move *move) {
    subtree_unlock(&move->lock);
    lookup_free(&move->source);
    lookup_free(&move->target);
    dentry_free(&move->from);
    dentry_free(&move->to);
}

static int forbid(struct error *err, const char *reason) {
    return FAIL(err, ERR_FORBIDDEN, "%s", reason);
}

static struct side_ref source_side(const struct move *move) {
    return side_at(&move->from, move->source.side.id);
}

static struct inode *source_inode(const struct renaming *names) {
    return inode_find(names->from_parent, slice_of(names->from));
}

/* Returns the inode, or NULL. */
static struct inode *move_inode(const struct renaming *names) {
    struct inode *inode = source_inode(names);
    inode_move(inode, names->to_parent, names->to);
    return inode;
}

/* ---- Onto an item or a definition ---- */

/* A side file's time counts only if it was set, as rsync does; otherwise the put chooses one. */
static int read_source(const struct move *move, struct buf *text, struct file_attrs *attrs,
                       struct error *err) {
    struct side_ref side = source_side(move);
    struct dinode dinode;
    TRY(side_dinode(&side, &dinode, err));
    *attrs = dinode.attrs;
    if (!(dinode.flags & DINODE_TIME_SET))
        attrs->fields &= ~(unsigned)ATTR_MTIME;
    return side_read(&side, text, err);
}

static int consumed(const struct move *move) {
    struct side_ref side = source_side(move);
    side_discarded(&side, true);
    return OK;
}

/* A merge leaves the target's mode and owner, and a put brings the source's, be they defaults. */
static struct file_attrs attrs_for(const struct move *move, struct file_attrs attrs) {
    if (!move->replaces)
        return attrs;
    if (move->to.path.save == SAVE_MERGE)
        return (struct file_attrs){0};
    const struct stat *source = &move->source.attributes;
    unsigned fields = attrs.fields | (move->target.held.row.attrs.fields & ~(unsigned)ATTR_MTIME);
    return (struct file_attrs){fields, source->st_mode & ALLPERMS, source->st_uid, source->st_gid,
                               attrs.time};
}

static int commit_put(const struct move *move, struct mutation *mutation, struct error *err) {
    struct action *put = &mutation->actions[0];
    mutation->creates = !move->replaces;
    put->attrs = attrs_for(move, put->attrs);
    /* A guest may have been told that there is no item because it may not read the item. */
    if (move->no_replace || (!move->replaces && move->to.path.condition && op_by_guest(move->op)))
        put->expect = EXPECT_ABSENT;
    int status = mutation_commit(mutation, err);
    bool taken = status && move->no_replace && put->status == ERR_CONDITION && !put->condition;
    return taken && !put->predecessor.type ? name_taken(err) : status;
}

static int put_text(const struct move *move, struct slice text, const struct file_attrs *attrs,
                    struct value predecessor, struct error *err) {
    AUTO_BUF parsed = {0};
    AUTO_MUTATION mutation = {.source = &move->from};
    struct value item;
    TRY(text_parse(text, ITEM_RULES, &parsed, &item, NULL, err));
    TRY(mutation_add_item(&mutation, &move->to, item, err));
    mutation_set_text(&mutation, text);
    mutation.actions[0].predecessor = predecessor;
    mutation.actions[0].attrs = *attrs;
    TRY(remove_side(&mutation.edits, &move->from, &move->source.side, err));
    return commit_put(move, &mutation, err);
}

static int apply_text(const struct move *move, struct slice text, const struct file_attrs *attrs,
                      struct error *err) {
    AUTO_EDITS edits = {0};
    size_t size = text.size;
    int status = updates_run_all(&move->to, &text, move->replaces ? NULL : attrs, err);
    /* EINTR would have the caller apply those lines again. */
    if (status == ERR_INTERRUPTED && text.size < size)
        return FAIL(err, ERR_CONFLICT, "a signal came after some of the lines had been applied");
    TRY(status);
    TRY(dir_touch_leaving(&edits, &move->from, &move->to, err));
    TRY(remove_side(&edits, &move->from, &move->source.side, err));
    return edits_apply(move->from.db, &edits, err);
}

static int side_to_item(const struct move *move, struct error *err) {
    AUTO_BUF text = {0};
    AUTO_ROW removed = {0};
    struct file_attrs attrs;
    TRY(read_source(move, &text, &attrs, err));
    if (move->to.path.save == SAVE_APPLY) {
        TRY(apply_text(move, buf_slice(&text), &attrs, err));
        return consumed(move);
    }
    if (!move->replaces)
        TRY(compat_recreating(move->op, &move->to, &removed, err));
    int status = put_text(move, buf_slice(&text), &attrs, removed.row.item, err);
    if (status && removed.row.item.type)
        document_put_back(move->op, &move->to, &removed);
    return status ? status : consumed(move);
}

static int side_to_definition(const struct move *move, struct error *err) {
    AUTO_BUF text = {0};
    AUTO_EDITS edits = {0};
    struct file_attrs attrs;
    TRY(read_source(move, &text, &attrs, err));
    TRY(dir_touch_leaving(&edits, &move->from, &move->to, err));
    TRY(remove_side(&edits, &move->from, &move->source.side, err));
    struct defining defining = {&move->to, buf_slice(&text), &attrs, &edits,
                                .source = move->source.side.id};
    TRY(define(&defining, err));
    TRY(compat_recreating(move->op, &move->to, NULL, err));
    return consumed(move);
}

static int add_source_removal(const struct move *move, struct mutation *mutation,
                              struct error *err) {
    TRY(mutation_add_removal(mutation, &move->from, err));
    struct action *removal = &mutation->actions[mutation->write.action_count - 1];
    removal->expect = EXPECT_UNCHANGED;
    removal->seen = &move->source.held.row;
    return OK;
}

static int item_to_item(const struct move *move, struct error *err) {
    const struct path *from = &move->from.path;
    const struct path *to = &move->to.path;
    const struct row *row = &move->source.held.row;
    if (from->table->id == to->table->id && slice_equal(buf_slice(&from->key), buf_slice(&to->key)))
        return OK;
    if (!key_schema_equal(path_keys(from), path_keys(to))) {
        error_set(err, ERR_VALIDATION, "an item can move only to a table with the same keys");
        error_hint(err, "Copy it, and remove the original.");
        return ERR_VALIDATION;
    }
    if (to->save == SAVE_APPLY)
        return FAIL(err, ERR_VALIDATION, "an item is no update expression");
    AUTO_BUF rekeyed = {0};
    AUTO_MUTATION mutation = {0};
    map_overlay(&rekeyed, row->item, value_in(VALUE_M, to->key.size ? &to->key : &to->given));
    TRY(buf_status(&rekeyed, err));
    TRY(mutation_add_item(&mutation, &move->to, value_in(VALUE_M, &rekeyed), err));
    if (slice_equal(buf_slice(&rekeyed), row->item.body))
        mutation_set_text(&mutation, row->text);
    mutation.actions[0].attrs = row->attrs;
    mutation.actions[0].attrs.fields &= ~(unsigned)ATTR_MTIME;
    TRY(add_source_removal(move, &mutation, err));
    return commit_put(move, &mutation, err);
}

/* ---- Onto a side name ---- */

static int link_target(const struct move *move, const struct side_entry *entry, struct edits *edits,
                       struct error *err) {
    AUTO_DIR dir = {0};
    if (move->replaces)
        TRY(remove_side(edits, &move->to, &move->target.side, err));
    TRY(dir_above(&dir, &move->to, err));
    dir_link(edits, &dir, move->to.path.name, entry);
    return OK;
}

static int touch_target(const struct move *move, struct edits *edits, struct error *err) {
    AUTO_DIR dir = {0};
    TRY(dir_above(&dir, &move->to, err));
    return dir_touch(edits, &dir, 0, err);
}

static int target_replaced(const struct move *move) {
    struct side_ref side = side_at(&move->to, move->target.side.id);
    if (move->replaces)
        side_discarded(&side, false);
    return OK;
}

static int document_to_side(const struct move *move, struct error *err) {
    const struct row *row = &move->source.held.row;
    struct side_entry entry = {side_new_id(), false};
    struct side_ref side = side_at(&move->to, entry.id);
    AUTO_BUF rendered = {0};
    AUTO_MUTATION mutation = {.target = &move->to};
    struct slice text = dentry_text(&move->from, row, &rendered);
    TRY(buf_status(&rendered, err));
    struct dinode dinode = {DINODE_TIME_SET, row->attrs, text.size};
    dinode.attrs.fields |= ATTR_MTIME;
    side_make(&mutation.edits, &side, &dinode, text);
    TRY(link_target(move, &entry, &mutation.edits, err));
    if (move->from.path.kind == PATH_DEFINITION) {
        TRY(touch_target(move, &mutation.edits, err));
        TRY(edits_apply(side.db, &mutation.edits, err));
    } else {
        TRY(add_source_removal(move, &mutation, err));
        TRY(mutation_prepare(&mutation, err));
        TRY(touch_target(move, &mutation.edits,
                         err)); /* its dinode may have changed in that wait */
        TRY(mutation_commit(&mutation, err));
    }
    compat_removed(move->op, &move->from, row);
    return target_replaced(move);
}

/* The kernel checks this too, but does not know that a write step leads to the same place. */
static bool lies_within(const struct path *inner, const struct path *outer) {
    struct slice names = buf_slice(&inner->side);
    return table_id_or_root(inner->table) == table_id_or_root(outer->table) &&
           slice_equal(buf_slice(&inner->partition), buf_slice(&outer->partition)) &&
           names.size > outer->side.size && slice_starts(names, buf_slice(&outer->side)) &&
           names.data[outer->side.size] == '/';
}

/* Other calls see a commit while it waits for the disk, so open files and a directory's inode must
 * have followed it by then. */
static int commit_side_move(const struct move *move, const struct side_move *carried,
                            struct edits *edits, struct error *err) {
    const struct renaming *names = move->names;
    struct renaming back = {names->to_parent, names->from_parent, names->to, names->from, false};
    struct write write = {.billing = BILL_FREE};
    struct reservation *reservation;
    TRY(side_prepare(move->from.db, edits, &write, &reservation, err));
    side_move_direct(carried, carried->to);
    if (move->source.side.directory)
        move_inode(names);
    int status = db_commit(move->from.db, reservation, err);
    if (!status)
        return OK;
    side_move_direct(carried, carried->side.table);
    if (move->source.side.directory)
        move_inode(&back);
    return status;
}

static int try_side_to_side(const struct move *move, struct error *err) {
    const struct side_entry *entry = &move->source.side;
    if (move->replaces && move->target.side.id == entry->id) {
        if (entry->directory)
            move_inode(move->names);
        return OK;
    }
    if (entry->directory && lies_within(&move->to.path, &move->from.path))
        return FAIL(err, ERR_VALIDATION, "a directory cannot move into itself");
    AUTO_EDITS edits = {0};
    AUTO_DIR dir = {0};
    CLEANUP(side_move_free)
    struct side_move carried = {source_side(move), move->to.path.table, {0}};
    TRY(subtree_check(&move->from.path, err));
    TRY(subtree_check(&move->to.path, err));
    TRY(link_target(move, entry, &edits, err));
    TRY(touch_target(move, &edits, err));
    TRY(dir_touch_leaving(&edits, &move->from, &move->to, err));
    TRY(dir_above(&dir, &move->from, err));
    dir_link(&edits, &dir, move->from.path.name, NULL);
    if (entry->directory && move->to.path.kind == PATH_PARTITION)
        adoption_mark(&edits, move->to.path.table);
    TRY(side_move_plan(&carried, entry->directory, &edits, err));
    TRY(side_note_removal(&carried.side, move->from.path.name, err));
    TRY(commit_side_move(move, &carried, &edits, err));
    target_replaced(move);
    struct side_ref moved = side_at(&move->to, entry->id);
    if (entry->directory)
        cache_drop_home(&move->from);
    else
        side_renamed(&moved, move->to.path.name, move->replaces ? &move->target.attributes : NULL);
    return OK;
}

static int side_to_side(const struct move *move, struct error *err) {
    int status;
    do
        status = try_side_to_side(move, err);
    while (status == ERR_STALE);
    return status;
}

/* ---- Tables and partitions ---- */

static int side_to_table(const struct move *move, struct error *err) {
    TRY(staged_to_table(&move->from, move->source.side.id, &move->to, err));
    move_inode(move->names);
    cache_drop_home(&move->from);
    return OK;
}

/* It first becomes a side directory of the partition's name, as in a table that is being defined.
 */
static int side_to_partition(const struct move *move, struct error *err) {
    struct move onto_nothing = *move;
    onto_nothing.replaces = false;
    AUTO_SUBTREE_LOCK lock = {0};
    TRY(subtree_lock(&lock, move->to.path.table, NULL, err));
    TRY(staged_check_partition(&move->from, move->source.side.id, &move->to, err));
    TRY(side_to_side(&onto_nothing, err));
    adoption_complete(move->to.db, move->to.path.table);
    return OK;
}

/* cache.c moves the table's inode, inside the commit. */
static int table_to_table(const struct move *move, struct error *err) {
    struct db *db = move->from.db;
    if (move->to.path.kind != PATH_TABLE || !move->from.home || !move->to.home)
        return forbid(err, "a table can only get another name in the mount's root");
    TRY(path_check_name(&move->to.path, err));
    if (move->replaces && !db_traits(db)->renames_tables)
        return forbid(err, "a service cannot rename a table");
    if (move->replaces)
        TRY(remove_table(&move->to, err));
    TRY(db_rename_table(db, move->from.path.table, buf_slice(&move->to.path.table_name), err));
    dir_touch_root(db);
    return OK;
}

/* ---- Choosing ---- */

static int move_directory(const struct move *move, struct error *err) {
    enum path_kind kind = move->from.mirror ? PATH_QUERY : move->from.path.kind;
    if (kind == PATH_TABLE)
        return table_to_table(move, err);
    if (kind == PATH_PARTITION) {
        forbid(err, "a partition cannot be moved, since its name is in each of its items");
        error_hint(err, "Make the new directory, and move the items into it.");
        return ERR_FORBIDDEN;
    }
    if (!move->source.is_side)
        return forbid(err, "a virtual directory cannot be moved");
    if (move->to.path.kind == PATH_TABLE && !move->to.mirror)
        return side_to_table(move, err);
    if (move->to.path.kind == PATH_PARTITION && !move->to.mirror)
        return side_to_partition(move, err);
    if (move->to.path.kind != PATH_SIDE)
        return forbid(err, "a side directory cannot become an item or a virtual name");
    TRY(side_check_name(&move->to, true, err));
    return side_to_side(move, err);
}

static int move_file(const struct move *move, struct error *err) {
    bool from_side = move->source.is_side;
    if (move->source.kind == INODE_VIRTUAL)
        return forbid(err, "a virtual file cannot be moved");
    if (move->to.path.kind == PATH_ENTRY) {
        TRY(mutation_check_name(&move->to, err));
        if (move->from.path.kind == PATH_DEFINITION)
            return forbid(err, "a definition cannot become an item");
        return from_side ? side_to_item(move, err) : item_to_item(move, err);
    }
    if (move->to.path.kind == PATH_DEFINITION)
        return from_side ? side_to_definition(move, err)
                         : forbid(err, "only a side file can become a definition; copy it instead");
    TRY(side_check_name(&move->to, false, err));
    return from_side ? side_to_side(move, err) : document_to_side(move, err);
}

static int survey(struct move *move, struct error *err) {
    const struct renaming *renaming = move->names;
    struct op *op = move->op;
    TRY(dentry_resolve(renaming->from_parent, renaming->from, &move->from, err));
    TRY(dentry_resolve_new(renaming->to_parent, renaming->to, &move->to, err));
    TRY(dentry_check_writable(&move->from, err));
    TRY(dentry_check_writable(&move->to, err));
    if (move->from.path.kind == PATH_BRANCH || move->to.path.kind == PATH_BRANCH)
        return FAIL(err, ERR_FORBIDDEN, "a branch is made with mkdir, and keeps its name");
    if (move->from.db != move->to.db) {
        op->quiet = true; /* mv copies instead */
        return FAIL(err, ERR_CROSS_DATABASE, "a branch is another database");
    }
    /* Only a rename to or from a document waits, so it has at most one side name to lock. */
    const struct dentry *other = dentry_holds_document(&move->to) ? &move->from : &move->to;
    if ((other == &move->from || dentry_holds_document(&move->from)) && dentry_takes_side(other))
        TRY(subtree_lock(&move->lock, other->path.table, &other->path, err));
    struct handle *own = writer_find(op, &move->from, WRITER_OWN);
    if (own)
        TRY(fs_flush(op, own, false, err));
    enum billing billing = db_traits(move->from.db)->free_reads ? BILL_FREE : BILL_DELAY;
    TRY(lookup_dentry(op, &move->from, billing, &move->source, err));
    TRY(lookup_probe(op, &move->to, &move->target, &move->replaces, err));
    if (move->no_replace && (move->replaces || writer_find(op, &move->to, WRITER_NEW)))
        return name_taken(err);
    if (!move->replaces)
        return OK;
    bool directory = move->source.kind == INODE_DIRECTORY;
    if (directory != (move->target.kind == INODE_DIRECTORY))
        return FAIL(err, directory ? ERR_NOT_DIRECTORY : ERR_IS_DIRECTORY,
                    "a file and a directory cannot replace each other");
    return OK;
}

static int move_file_and_inode(const struct move *move, struct error *err) {
    TRY(move_file(move, err));
    struct inode *inode = move_inode(move->names);
    if (inode && (inode->kind == INODE_DOCUMENT || dentry_holds_document(&move->to)))
        cache_revoke(inode);
    return OK;
}

int fs_rename(struct op *op, const struct renaming *renaming, struct error *err) {
    CLEANUP(move_free) struct move move = {op, renaming, .no_replace = renaming->no_replace};
    bool second_try = rename_take_second_try(op);
    TRY(survey(&move, err));
    TRY(protection_check_rename(&move.from, &move.to, move.replaces, err));
    struct inode *source = source_inode(renaming);
    if (!second_try)
        TRY(rename_revoke_leases(op, source, &move.from, &move.to, err));
    if (!inode_reserve_name(source, renaming->to))
        return FAIL_NO_MEMORY(err);
    move.lock.side_id = move.source.is_side ? move.source.side.id : move.target.side.id;
    TRY(move.source.kind == INODE_DIRECTORY ? move_directory(&move, err)
                                            : move_file_and_inode(&move, err));
    cache_touch_home(&move.from);
    cache_touch_home(&move.to);
    make_report_displaced(&move.to);
    return OK;
}

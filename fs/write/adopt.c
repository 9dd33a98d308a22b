#include "fs/write/adopt.h"

#include <inttypes.h>

#include "engine/db/service.h"
#include "fs/meta/collision.h"
#include "fs/meta/side_move.h"

enum {
    BATCH_BYTES = 4 * 1024 * 1024,
    ENTRY_BYTES = 1024, /* about what a file costs in a batch, besides its text */
};

/* What one action borrows. */
struct adopted {
    uint64_t id;
    struct buf name, text, parsed, fitted, key;
};

static size_t file_count(const struct adoption *adoption) {
    return adoption->files.size / sizeof(struct adopted);
}

static struct adopted *file_at(const struct adoption *adoption, size_t position) {
    return (struct adopted *)adoption->files.data + position;
}

static struct side_ref side_of(const struct adoption *adoption, uint64_t id) {
    return (struct side_ref){adoption->db, adoption->source, id};
}

/* ---- Batches ---- */

static void adopted_free(struct adopted *file) {
    struct buf *bufs[] = {&file->name, &file->text, &file->parsed, &file->fitted, &file->key};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
}

void adoption_free(struct adoption *adoption) {
    for (size_t i = 0; i < adoption->write.action_count; i++)
        action_free(&adoption->write.actions[i]);
    for (size_t i = 0; i < file_count(adoption); i++)
        adopted_free(file_at(adoption, i));
    buf_free(&adoption->files);
    buf_free(&adoption->actions);
    buf_free(&adoption->displaced);
    adoption->write = (struct write){0};
}

static void close_batch(struct adoption *adoption) {
    adoption->write = (struct write){.mode = adoption->running ? WRITE_BATCH : WRITE_SINGLE,
                                     .billing = BILL_FREE,
                                     .actions = (void *)adoption->actions.data,
                                     .action_count = file_count(adoption)};
}

static void drop_batch(struct adoption *adoption) {
    adoption_free(adoption);
    adoption->edits->bytes.size = adoption->edits_bytes;
    adoption->edits->changes.size = adoption->edits_changes;
    adoption->batch_bytes = 0;
}

static void report_displaced(const struct adoption *adoption) {
    for (struct slice rest = buf_slice(&adoption->displaced); rest.size;)
        collision_report(slice_take_until(&rest, '\0'));
}

/* The items go first. After a crash between the two steps, their files are only removed. */
static int store_batch(struct adoption *adoption, struct error *err) {
    struct db *db = adoption->db;
    close_batch(adoption);
    if (adoption->write.action_count && db_write(db, &adoption->write, err))
        return adoption_explain(adoption, err);
    TRY(edits_apply(db, adoption->edits, err));
    report_displaced(adoption);
    return OK;
}

/* Comes after each entry. A service's side files are all in memory, so they are one batch. */
static int pace(struct adoption *adoption, struct error *err) {
    adoption->batch_bytes += ENTRY_BYTES;
    bool full = adoption->batch_bytes + adoption->edits->bytes.size > BATCH_BYTES;
    if (full && !db_is_service(adoption->db) && !adoption->forbidden) {
        if (adoption->running)
            TRY(store_batch(adoption, err));
        drop_batch(adoption);
        adoption->in_batches = true;
    }
    if (task_overdue() && !adoption->forbidden)
        task_yield();
    return superblock.unmounting ? FAIL(err, ERR_BUSY, "the mount is ending") : OK;
}

/* ---- Files ---- */

static int name_misfit(struct slice name, struct error *err) {
    if (err->status != ERR_VALIDATION && err->status != ERR_TOO_LARGE)
        return (int)err->status;
    err->status = ERR_VALIDATION;
    error_prefix(err, "%.*s does not fit the definition: ", SLICE_ARG(name));
    error_hint(err, "Mend or remove it, and try again.");
    return ERR_VALIDATION;
}

static int read_file(struct adoption *adoption, const struct path *path, struct adopted *file,
                     struct action *action, struct error *err) {
    struct side_ref side = side_of(adoption, file->id);
    struct dinode dinode;
    TRY(side_dinode(&side, &dinode, err));
    TRY(side_read(&side, &file->text, err));
    adoption->batch_bytes += dinode.size;
    adoption->total_bytes += dinode.size;
    /* A service has no way to admit a mistyped index key. */
    *action = (struct action){.kind = ACTION_PUT,
                              .table = adoption->target,
                              .lenient = db_traits(adoption->db)->lenient_indexes,
                              .attrs = dinode.attrs};
    TRY(text_parse(buf_slice(&file->text), ITEM_RULES, &file->parsed, &action->item, NULL, err));
    TRY(path_fit_item(path, &action->item, &file->fitted, &file->key, err));
    action->key = value_in(VALUE_M, &file->key);
    if (!file->fitted.size)
        action->text = buf_slice(&file->text);
    return action_validate(action, adoption->target->definition, err);
}

/* A file that is leaving in a batch takes no more writes from now on, since they would be lost. */
static int consume(struct adoption *adoption, uint64_t id, struct error *err) {
    struct side_ref side = side_of(adoption, id);
    TRY(side_discard(adoption->edits, &side, err));
    if (adoption->running)
        side_discarded(&side, true);
    return OK;
}

/* An item that is there already is this file, or has been written since through the API. */
static int is_stored(const struct adoption *adoption, struct value key, bool *stored,
                     struct error *err) {
    bool asks = adoption->running && db_traits(adoption->db)->free_reads;
    *stored = false;
    return asks ? db_item_exists(adoption->db, adoption->target, key, stored, err) : OK;
}

static int adopt_file(struct adoption *adoption, const struct path *path, struct slice name,
                      uint64_t id, struct error *err) {
    CLEANUP(adopted_free) struct adopted file = {.id = id};
    struct action action;
    bool stored;
    buf_add_slice(&file.name, name);
    TRY(read_file(adoption, path, &file, &action, err));
    TRY(consume(adoption, id, err));
    TRY(is_stored(adoption, action.key, &stored, err));
    if (stored)
        return OK;
    buf_add(&adoption->actions, &action, sizeof(action));
    TRY(buf_status(&adoption->actions, err));
    buf_add(&adoption->files, &file, sizeof(file));
    TRY(buf_status(&adoption->files, err));
    file = (struct adopted){0};
    return OK;
}

/* ---- Entries ---- */

static int other_meaning(struct error *err) {
    return FAIL(err, ERR_VALIDATION, "the name has another meaning in the table");
}

/* Reads `names` as the table with its keys will. */
static int read_path(const struct adoption *adoption, struct slice names, struct path *path,
                     struct error *err) {
    *path = (struct path){.kind = PATH_TABLE,
                          .table = table_retain((struct table *)adoption->target),
                          .restoring = true};
    while (names.size) {
        int status = path_step(path, slice_take_until(&names, '/'), err);
        if (status)
            return status == ERR_NO_MEMORY ? status : other_meaning(err);
    }
    return OK;
}

enum fate { STAYS, BECOMES_ITEM, BECOMES_PARTITION, BECOMES_DEFINITION };

static int decide(const struct adoption *adoption, const struct path *path, bool directory,
                  enum fate *fate, struct error *err) {
    *fate = STAYS;
    if (path->kind == PATH_ENTRY && !directory)
        *fate = BECOMES_ITEM;
    else if (path->kind == PATH_DEFINITION && !directory)
        *fate = BECOMES_DEFINITION;
    else if (path->kind == PATH_PARTITION && path->depth == 1 && directory)
        *fate = BECOMES_PARTITION;
    else if (path->kind == PATH_PARTITION && path->depth == 1)
        return side_check_depth(path, err);
    else if (path->kind != PATH_SIDE)
        return other_meaning(err);
    if (*fate != STAYS && adoption->forbidden)
        return FAIL(err, ERR_VALIDATION, "the name would be a key's");
    return *fate == STAYS ? OK : path_check_name(path, err);
}

/* A directory whose entries are adopted, and the one that gets those which stay side entries. */
struct level {
    struct dir from, to;
    struct slice prefix; /* the partition's name, or empty */
};

static void level_free(struct level *level) {
    dir_free(&level->from);
    dir_free(&level->to);
}

static int keep_as(struct adoption *adoption, const struct level *level,
                   const struct named_entry *each, struct slice name, struct error *err) {
    if (!level->from.side && slice_equal(name, slice_of(each->name)))
        return OK;
    CLEANUP(side_move_free)
    struct side_move carried = {side_of(adoption, each->entry.id), adoption->target, {0}};
    dir_link(adoption->edits, &level->from, slice_of(each->name), NULL);
    dir_link(adoption->edits, &level->to, name, &each->entry);
    TRY(side_move_plan(&carried, each->entry.directory, adoption->edits, err));
    if (adoption->running)
        side_move_direct(&carried, adoption->target);
    return OK;
}

/* A file that has been spoiled since it was checked can no longer refuse the adoption. */
static int set_aside(struct adoption *adoption, const struct level *level,
                     const struct named_entry *each, struct error *err) {
    char name[NAME_LIMIT + 1];
    int kept = (int)utf8_cut(slice_of(each->name), NAME_LIMIT - 32);
    snprintf(name, sizeof(name), ".%.*s~%" PRIx64, kept, each->name, each->entry.id);
    return keep_as(adoption, level, each, slice_of(name), err);
}

/* A name that has become virtual gets a "~", unless another file has that name. */
static int displace(struct adoption *adoption, const struct level *level, const struct path *path,
                    struct slice names, struct error *err) {
    struct side_entry other;
    int status = dir_find(&level->from, path->name, &other, err);
    if (status == ERR_NOT_FOUND)
        status = dir_find(&level->to, path->name, &other, err);
    if (status != ERR_NOT_FOUND)
        return status ? status : other_meaning(err);
    buf_printf(&adoption->displaced, "%s/%.*s~", adoption->target->name, SLICE_ARG(names));
    buf_add_byte(&adoption->displaced, '\0');
    return OK;
}

static int adopt_partition(struct adoption *adoption, uint64_t id, struct slice name,
                           struct error *err);

static int adopt_entry(struct adoption *adoption, const struct level *level,
                       const struct named_entry *each, struct error *err) {
    AUTO_BUF names = {0};
    AUTO_PATH path = {0};
    enum fate fate = STAYS;
    buf_printf(&names, "%.*s%s%s", SLICE_ARG(level->prefix), level->prefix.size ? "/" : "",
               each->name);
    TRY(buf_status(&names, err));
    if (read_path(adoption, buf_slice(&names), &path, err) ||
        decide(adoption, &path, each->entry.directory, &fate, err) ||
        (path.displaced && displace(adoption, level, &path, buf_slice(&names), err)) ||
        (fate == BECOMES_ITEM &&
         adopt_file(adoption, &path, buf_slice(&names), each->entry.id, err))) {
        int status = name_misfit(buf_slice(&names), err);
        return status == ERR_VALIDATION && adoption->running ? set_aside(adoption, level, each, err)
                                                             : status;
    }
    if (fate == STAYS)
        return keep_as(adoption, level, each, path.name, err);
    if (fate == BECOMES_PARTITION)
        TRY(adopt_partition(adoption, each->entry.id, slice_of(each->name), err));
    if (fate == BECOMES_DEFINITION)
        TRY(consume(adoption, each->entry.id, err));
    dir_link(adoption->edits, &level->from, slice_of(each->name), NULL);
    return OK;
}

static int adopt_level(struct adoption *adoption, const struct level *level, struct error *err) {
    for (struct named_entry each = {0};;) {
        TRY(dir_next(&level->from, &each, err));
        if (!each.name[0])
            return OK;
        if (each.entry.id != adoption->except)
            TRY(adopt_entry(adoption, level, &each, err));
        TRY(pace(adoption, err));
    }
}

/* The directory goes last, so that it still leads to what is left after a crash. */
static int adopt_partition(struct adoption *adoption, uint64_t id, struct slice name,
                           struct error *err) {
    struct side_ref side = side_of(adoption, id);
    CLEANUP(level_free) struct level level = {.prefix = name};
    struct dinode dinode;
    dir_of_side(&level.from, side.db, side.table, id);
    dir_of_partition(&level.to, side.db, adoption->target, name);
    TRY(adopt_level(adoption, &level, err));
    TRY(side_dinode(&side, &dinode, err));
    dir_put_dinode(adoption->edits, &level.to, &(struct dinode){DINODE_KEPT, dinode.attrs, 0});
    return side_discard(adoption->edits, &side, err);
}

static int adopt_top(struct adoption *adoption, struct error *err) {
    struct side_ref side = side_of(adoption, adoption->staged);
    CLEANUP(level_free) struct level level = {0};
    if (adoption->staged)
        dir_of_side(&level.from, side.db, side.table, side.id);
    else
        dir_of_table(&level.from, side.db, side.table);
    dir_of_table(&level.to, side.db, adoption->target);
    TRY(adopt_level(adoption, &level, err));
    return adoption->staged ? side_discard(adoption->edits, &side, err) : OK;
}

/* ---- Planning ---- */

static void begin_plan(struct adoption *adoption, const struct table *target) {
    adoption->target = target;
    adoption->edits_bytes = adoption->edits->bytes.size;
    adoption->edits_changes = adoption->edits->changes.size;
}

/* An item takes the room of its file. Its change record and index entries come on top. */
static int check_room(const struct adoption *adoption, struct error *err) {
    const struct definition *definition = adoption->target->definition;
    if (!definition)
        return OK;
    uint64_t copies = (definition->stream != STREAM_OFF) + definition->index_count;
    uint64_t needed = adoption->total_bytes * copies;
    struct statvfs space;
    TRY(db_space(adoption->db, &space, err));
    if (needed <= (uint64_t)space.f_bavail * space.f_frsize)
        return OK;
    error_set(err, ERR_NO_SPACE, "adopting these files needs about %" PRIu64 " MiB of free space",
              (needed >> 20) + 1);
    error_hint(err, "They stay as they are. Make room, and try again.");
    return ERR_NO_SPACE;
}

static int end_plan(struct adoption *adoption, struct error *err) {
    if (!adoption->in_batches) {
        close_batch(adoption);
        return OK;
    }
    drop_batch(adoption);
    return check_room(adoption, err);
}

int adoption_plan(struct adoption *adoption, struct definition *definition, struct error *err) {
    adoption->keyed = adoption->source ? *adoption->source : (struct table){.id = UINT64_MAX};
    adoption->keyed.references = 1;
    adoption->keyed.definition = definition;
    begin_plan(adoption, &adoption->keyed);
    TRY(adopt_top(adoption, err));
    return end_plan(adoption, err);
}

int adoption_plan_partition(struct adoption *adoption, const struct table *table, struct slice name,
                            struct error *err) {
    begin_plan(adoption, table);
    TRY(adopt_partition(adoption, adoption->staged, name, err));
    return end_plan(adoption, err);
}

int adoption_explain(const struct adoption *adoption, struct error *err) {
    const struct write *write = &adoption->write;
    if (write->done < write->action_count && write->actions[write->done].status)
        return name_misfit(buf_slice(&file_at(adoption, write->done)->name), err);
    return (int)err->status;
}

void adoption_finish(const struct adoption *adoption) {
    report_displaced(adoption);
    for (size_t i = 0; i < file_count(adoption); i++) {
        struct side_ref side = side_of(adoption, file_at(adoption, i)->id);
        side_discarded(&side, true);
    }
}

/* ---- Going on from a mark ---- */

void adoption_mark(struct edits *edits, const struct table *table) {
    edits_put(edits, table, ADOPTION_MARK, SLICE(""));
}

void adoption_mark_staged(struct edits *edits, uint64_t id, const struct dir *from,
                          struct slice name) {
    AUTO_BUF mark = {0};
    buf_add_be64(&mark, id);
    buf_add_sized(&mark, buf_slice(&from->entries));
    buf_add_slice(&mark, name);
    edits->bytes.failed |= mark.failed || from->entries.failed;
    edits_put(edits, NULL, ADOPTION_MARK, buf_slice(&mark));
}

/* Takes the staged directory's old name away, unless that has been done. */
static int unlink_staged(const struct adoption *adoption, struct slice mark, struct error *err) {
    AUTO_DIR from = {.db = adoption->db};
    AUTO_EDITS edits = {0};
    struct slice entries = {0}, name = mark;
    slice_take_sized(&name, &entries);
    struct side_entry entry;
    buf_add_slice(&from.entries, entries);
    int status = dir_find(&from, name, &entry, err);
    if (status || entry.id != adoption->staged)
        return status == ERR_NOT_FOUND ? OK : status;
    dir_link(&edits, &from, name, NULL);
    return edits_apply(from.db, &edits, err);
}

int adoption_run(struct db *db, const struct table *table, struct error *err) {
    assert(subtree_table_locked(table));
    AUTO_BUF record = {0};
    AUTO_EDITS edits = {0};
    CLEANUP(adoption_free)
    struct adoption adoption = {
        .db = db, .source = table, .edits = &edits, .target = table, .running = true};
    int status = db_meta_get(db, table, ADOPTION_MARK, &record, err);
    if (status)
        return status == ERR_NOT_FOUND ? OK : status;
    struct slice mark = buf_slice(&record);
    if (slice_take_be64(&mark, &adoption.staged)) {
        adoption.source = NULL;
        TRY(unlink_staged(&adoption, mark, err));
    }
    TRY(adopt_top(&adoption, err));
    edits_delete(&edits, table, ADOPTION_MARK);
    return store_batch(&adoption, err);
}

#include "fs/tree/adopt.h"

/* What one action borrows. */
struct adopted {
    uint64_t id;
    struct buf name, text, parsed, fitted, key;
};

static size_t file_count(const struct adoption *adoption) {
    return adoption->files.size / sizeof(struct adopted);
}

static struct adopted *file_at(const struct adoption *adoption, size_t position) {
    return (struct adopted *)(void *)adoption->files.data + position;
}

static struct side_ref side_of(const struct adoption *adoption, uint64_t id) {
    struct side_ref side = adoption->side;
    side.id = id;
    return side;
}

void adoption_free(struct adoption *adoption) {
    for (size_t i = 0; i < adoption->write.action_count; i++)
        action_free(&adoption->write.actions[i]);
    for (size_t i = 0; i < file_count(adoption); i++) {
        struct adopted *file = file_at(adoption, i);
        struct buf *bufs[] = {&file->name, &file->text, &file->parsed, &file->fitted, &file->key};
        for (size_t k = 0; k < COUNT_OF(bufs); k++)
            buf_free(bufs[k]);
    }
    buf_free(&adoption->files);
    buf_free(&adoption->actions);
}

static int name_misfit(struct slice name, struct error *err) {
    if (err->status != ERR_VALIDATION && err->status != ERR_TOO_LARGE)
        return (int)err->status;
    err->status = ERR_VALIDATION;
    error_prefix(err, "%.*s does not fit the definition: ", SLICE_ARG(name));
    error_hint(err, "Mend or remove it, and write the definition again.");
    return ERR_VALIDATION;
}

static int adopt_file(struct adoption *adoption, const struct path *path, struct slice name,
                      uint64_t id, struct error *err) {
    buf_add(&adoption->files, &(struct adopted){.id = id}, sizeof(struct adopted));
    TRY(buf_status(&adoption->files, err));
    struct adopted *file = file_at(adoption, file_count(adoption) - 1);
    struct side_ref side = side_of(adoption, id);
    struct facts facts;
    struct action action = {.kind = ACTION_PUT, .table = &adoption->keyed, .lenient = true};
    buf_add_slice(&file->name, name);
    TRY(side_facts(&side, &facts, err));
    adoption->bytes += facts.size;
    if (adoption->bytes > CARRIED_BYTES_LIMIT) {
        error_set(err, ERR_LIMIT, "a definition adopts at most %d MiB", CARRIED_BYTES_LIMIT >> 20);
        error_hint(err, "Copy .table.json into a new table first, and the items after it.");
        return ERR_LIMIT;
    }
    TRY(side_read(&side, &file->text, err));
    TRY(text_parse(buf_slice(&file->text), ITEM_RULES, &file->parsed, &action.item, NULL, err));
    TRY(path_fit_item(path, &action.item, &file->fitted, &file->key, err));
    TRY(item_check(adoption->keyed.definition, action.item, true, err));
    action.key = value_in(VALUE_M, &file->key);
    action.stamp = facts.stamp;
    if (!file->fitted.size)
        action.text = buf_slice(&file->text);
    buf_add(&adoption->actions, &action, sizeof(action));
    TRY(buf_status(&adoption->actions, err));
    return side_discard(adoption->edits, &side, err);
}

/* Reads `names` as the table with its keys will. */
static int read_path(struct adoption *adoption, struct slice names, struct path *path,
                     struct error *err) {
    *path = (struct path){.kind = PATH_TABLE, .table = table_retain(&adoption->keyed)};
    while (names.size) {
        int status = path_step(path, slice_take_until(&names, '/'), err);
        if (status == ERR_NO_MEMORY)
            return status;
        if (status)
            return FAIL(err, ERR_VALIDATION, "the name has another meaning in a defined table");
    }
    return OK;
}

enum fate { STAYS, LEAVES, BECOMES_ITEM, BECOMES_PARTITION };

static int decide(const struct adoption *adoption, const struct path *path, bool directory,
                  enum fate *fate, struct error *err) {
    *fate = STAYS;
    if (path->kind == PATH_ENTRY && !directory)
        *fate = BECOMES_ITEM;
    else if (path->kind == PATH_PARTITION && directory)
        *fate = BECOMES_PARTITION;
    else if (path->kind == PATH_PARTITION && path->depth == 1)
        return side_check_depth(path, err);
    else if (path->kind != PATH_SIDE)
        return FAIL(err, ERR_VALIDATION, "the name has another meaning in a defined table");
    if (*fate != STAYS && !adoption->first)
        return FAIL(err, ERR_VALIDATION, "the name would be a key's");
    return *fate == STAYS ? OK : path_check_name(path, err);
}

/* Adopts the entry of `from` whose path is `names`, if it is an item. Whatever else `fate` says is
 * left to the caller. */
static int adopt_entry(struct adoption *adoption, const struct folder *from,
                       const struct named_entry *entry, struct slice names, enum fate *fate,
                       struct error *err) {
    AUTO_PATH path = {0};
    *fate = LEAVES;
    if (entry->entry.id == adoption->except)
        return OK;
    if (read_path(adoption, names, &path, err) ||
        decide(adoption, &path, entry->entry.directory, fate, err) ||
        (*fate == BECOMES_ITEM && adopt_file(adoption, &path, names, entry->entry.id, err)))
        return name_misfit(names, err);
    if (*fate != STAYS || from->side)
        folder_link(adoption->edits, from, slice_of(entry->name), NULL);
    return OK;
}

static int adopt_partition(struct adoption *adoption, const struct named_entry *directory,
                           struct error *err) {
    struct side_ref side = side_of(adoption, directory->entry.id);
    AUTO_FOLDER from = {0};
    AUTO_FOLDER to = {0};
    AUTO_BUF names = {0};
    struct facts facts;
    folder_of_side(&from, side.db, side.table, side.id);
    folder_of_partition(&to, side.db, &adoption->keyed, slice_of(directory->name));
    TRY(side_facts(&side, &facts, err));
    folder_put_facts(adoption->edits, &to, &(struct facts){FACT_KEPT, facts.stamp, 0});
    TRY(side_discard(adoption->edits, &side, err));
    for (struct named_entry entry = {0};;) {
        TRY(folder_next(&from, &entry, err));
        if (!entry.name[0])
            return OK;
        enum fate fate;
        buf_clear(&names);
        buf_printf(&names, "%s/%s", directory->name, entry.name);
        TRY(buf_status(&names, err));
        TRY(adopt_entry(adoption, &from, &entry, buf_slice(&names), &fate, err));
        if (fate == BECOMES_PARTITION) { /* a write step, which leads to the partition again */
            error_set(err, ERR_VALIDATION, "the name has another meaning in a defined table");
            return name_misfit(buf_slice(&names), err);
        }
        if (fate == STAYS)
            folder_link(adoption->edits, &to, slice_of(entry.name), &entry.entry);
    }
}

int adoption_plan(struct adoption *adoption, const struct place *place, const struct table *table,
                  struct definition *definition, struct error *err) {
    adoption->side = (struct side_ref){place->tree, place->db, table, 0};
    adoption->first = !table->definition;
    adoption->keyed = *table;
    adoption->keyed.references = 1;
    adoption->keyed.definition = definition;
    AUTO_FOLDER top = {0};
    folder_of_table(&top, place->db, table);
    for (struct named_entry entry = {0};;) {
        TRY(folder_next(&top, &entry, err));
        if (!entry.name[0])
            break;
        enum fate fate;
        TRY(adopt_entry(adoption, &top, &entry, slice_of(entry.name), &fate, err));
        if (fate == BECOMES_PARTITION)
            TRY(adopt_partition(adoption, &entry, err));
    }
    adoption->write = (struct write){.billing = BILL_FREE,
                                     .actions = (void *)adoption->actions.data,
                                     .action_count = file_count(adoption)};
    return OK;
}

int adoption_explain(const struct adoption *adoption, struct error *err) {
    const struct write *write = &adoption->write;
    if (write->done < write->action_count && write->actions[write->done].status)
        return name_misfit(buf_slice(&file_at(adoption, write->done)->name), err);
    return (int)err->status;
}

void adoption_finish(const struct adoption *adoption) {
    for (size_t i = 0; i < file_count(adoption); i++) {
        struct side_ref side = side_of(adoption, file_at(adoption, i)->id);
        side_discarded(&side, true);
    }
}

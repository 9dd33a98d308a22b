#include "fs/meta/side_move.h"

/* Bytes of side files that one step may move to another table. */
enum { CARRIED_BYTES_LIMIT = 256 * 1024 * 1024 };

static size_t entry_count(const struct side_move *move) {
    return move->entries.size / sizeof(struct side_entry);
}

static struct side_entry entry_at(const struct side_move *move, size_t position) {
    return ((const struct side_entry *)move->entries.data)[position];
}

static int carry_names(struct side_move *move, uint64_t id, struct edits *edits,
                       struct error *err) {
    AUTO_DIR from = {0};
    AUTO_DIR to = {0};
    dir_of_side(&from, move->side.db, move->side.table, id);
    dir_of_side(&to, move->side.db, move->to, id);
    for (struct named_entry each = {0};;) {
        TRY(dir_next(&from, &each, err));
        if (!each.name[0])
            return OK;
        dir_link(edits, &from, slice_of(each.name), NULL);
        dir_link(edits, &to, slice_of(each.name), &each.entry);
        buf_add(&move->entries, &each.entry, sizeof(each.entry));
    }
}

static int carry(struct side_move *move, struct side_entry entry, struct edits *edits,
                 struct error *err) {
    struct side_ref side = move->side;
    side.id = entry.id;
    AUTO_BUF text = {0};
    struct dinode dinode;
    TRY(side_dinode(&side, &dinode, err));
    TRY(side_read(&side, &text, err));
    TRY(side_discard(edits, &side, err));
    side.table = move->to;
    side_make(edits, &side, &dinode, buf_slice(&text));
    if (edits->bytes.size > CARRIED_BYTES_LIMIT) {
        error_set(err, ERR_LIMIT, "at most %d MiB of side files move between tables at once",
                  CARRIED_BYTES_LIMIT >> 20);
        error_hint(err, "Move them in parts.");
        return ERR_LIMIT;
    }
    return entry.directory ? carry_names(move, entry.id, edits, err) : OK;
}

int side_move_plan(struct side_move *move, bool directory, struct edits *edits, struct error *err) {
    if (table_id_or_root(move->side.table) == table_id_or_root(move->to))
        return OK;
    struct side_entry top = {move->side.id, directory};
    buf_add(&move->entries, &top, sizeof(top));
    for (size_t i = 0; i < entry_count(move); i++)
        TRY(carry(move, entry_at(move, i), edits, err));
    return buf_status(&move->entries, err);
}

void side_move_direct(const struct side_move *move, const struct table *table) {
    struct side_ref side = move->side;
    for (size_t i = 0; i < entry_count(move); i++) {
        side.id = entry_at(move, i).id;
        side_moved(&side, table);
    }
}

void side_move_free(struct side_move *move) {
    buf_free(&move->entries);
}

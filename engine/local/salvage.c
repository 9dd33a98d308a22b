/* Makes a sound database of what is left of a damaged one. The store copies the keys that are
 * intact. Then the items are the truth: indexes and counts are made anew from them.
 *
 * A past moment could lack a lost key without showing it. So a table that has lost one gives up its
 * history, and with it the records whose images are there. Where the losses cannot be traced to
 * tables, the whole store does. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/local/core/description.h"
#include "engine/local/encoding/record.h"
#include "engine/local/losses.h"
#include "index/history/branch.h"
#include "index/history/snapshot.h"
#include "index/history/sweep.h"

/* How many numbers a stream skips, since those of its lost records may have been handed out. */
enum { SEQ_SKIP = 1000000, BATCH_BYTES = 1 << 20 };

struct repair {
    const char *folder;
    struct losses losses;
    struct store *store;
    struct map copy; /* the keys as they were copied */
    struct history history;
    struct catalog catalog;
    struct wakeup wakeup;
    struct commit commit;
};

static int apply(struct repair *repair, struct error *err) {
    struct store_reservation none = {0};
    TRY(commit_apply(&repair->commit, &none, err));
    return store_reserve(repair->store, &none, 0, false, err); /* waits for the flusher */
}

static int advance(struct repair *repair, struct iter *iter, struct error *err) {
    if (repair->commit.batch.bytes.size > BATCH_BYTES)
        TRY(apply(repair, err));
    return iter_next(iter, err);
}

static struct iter copied(const struct repair *repair, uint64_t owner, enum part part) {
    return iter_part(repair->copy, owner, part);
}

static void stage_at(struct repair *repair, struct slice key, struct slice value) {
    if (value.data)
        batch_put(&repair->commit.batch, key, value);
    else
        batch_delete(&repair->commit.batch, key);
}

/* ---- History ---- */

static int clear_part(struct repair *repair, enum part part, struct error *err) {
    AUTO_ITER iter = copied(repair, OWNER_HISTORY, part);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        if (part == PART_SNAPSHOTS)
            losses_tell(&repair->losses, NULL, "the snapshot %.*s", SLICE_ARG(key_rest(iter.key)));
        if (part == PART_BRANCHES)
            losses_tell(&repair->losses, NULL, "the branch %.*s", SLICE_ARG(key_rest(iter.key)));
        stage_at(repair, iter.key, (struct slice){0});
        TRY(advance(repair, &iter, err));
    }
    return apply(repair, err);
}

static int clear_branches(struct repair *repair, struct error *err) {
    if (losses_touch(&repair->losses, OWNER_HISTORY, PART_BRANCHES))
        losses_tell(&repair->losses, NULL, "perhaps part of the list of branches");
    TRY(clear_part(repair, PART_BRANCHES, err));
    TRY(clear_part(repair, PART_GARBAGE, err));
    return clear_part(repair, PART_OVERLAYS, err);
}

static int clear_history(struct repair *repair, bool had_head, struct error *err) {
    if (had_head || losses_touch(&repair->losses, OWNER_HISTORY, PART_TIMELINE))
        losses_tell(&repair->losses, NULL, "the past: change records and earlier moments");
    const enum part parts[] = {PART_TIMELINE, PART_ACCOUNTS, PART_SNAPSHOTS, PART_VERSIONS};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        TRY(clear_part(repair, parts[i], err));
    return clear_branches(repair, err);
}

/* `accounts` are varints, like the list that a snapshot's value ends with. */
static int take_from_snapshots(struct repair *repair, struct slice accounts, struct error *err) {
    AUTO_ITER iter = copied(repair, OWNER_HISTORY, PART_SNAPSHOTS);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        struct buf *value = commit_value(&repair->commit);
        buf_add_slice(value, iter.value);
        buf_add_slice(value, accounts);
        bool emptied = snapshot_is_only_of(iter.value, accounts);
        if (emptied)
            losses_tell(&repair->losses, NULL, "the snapshot %.*s", SLICE_ARG(key_rest(iter.key)));
        stage_at(repair, iter.key,
                 emptied ? (struct slice){0} : commit_built(&repair->commit, value));
        TRY(advance(repair, &iter, err));
    }
    return apply(repair, err);
}

/* Charges a stored key to its account, if it is a version or a record. */
static int charge_key(struct repair *repair, struct slice key, struct slice value,
                      struct error *err) {
    struct version version = {0};
    struct record record = {0};
    enum part part = key_part(key);
    if (part == PART_VERSIONS)
        TRY(version_decode(key, value, &version, err));
    if (part == PART_RECORDS)
        TRY(record_decode(key, value, &record, err));
    if (!version.moment && !record.moment)
        return OK;
    return history_charge(&repair->history, version.moment ? version.account : record.table,
                          (int64_t)(key.size + value.size), err);
}

/* Stages each account with the bytes that it has left. */
static int recount_accounts(struct repair *repair, struct error *err) {
    struct history *history = &repair->history;
    LIST_EACH (link, &history->accounts)
        history_stage(history, CONTAINER_OF(link, struct account, link)->id)->bytes = 0;
    CLEANUP(cursor_close) struct cursor *cursor = NULL;
    TRY(cursor_open(repair->store, NULL, false, &cursor, err));
    TRY(cursor_seek(cursor, SLICE(""), err));
    for (struct slice key, value; cursor_entry(cursor, &key, &value);) {
        TRY(charge_key(repair, key, value, err));
        TRY(cursor_next(cursor, err));
    }
    return OK;
}

/* Stages that no moment so far has the tables in `accounts`. The sweep deletes their versions. */
static int move_horizons(struct repair *repair, struct slice accounts, struct error *err) {
    for (uint64_t id; slice_take_varint(&accounts, &id);) {
        struct account_state *account = history_stage(&repair->history, id);
        if (!account)
            return FAIL_NO_MEMORY(err);
        account->horizon = account->last = commit_moment(&repair->commit);
    }
    return OK;
}

/* Deletes the records that have their images in the history. `*last` receives the last one's seq.
 */
static int clear_records(struct repair *repair, uint64_t stream, uint64_t *last,
                         struct error *err) {
    AUTO_ITER iter = copied(repair, stream, PART_RECORDS);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        struct record record;
        TRY(record_decode(iter.key, iter.value, &record, err));
        if (record.moment) {
            *last = record.change.seq;
            stage_at(repair, iter.key, (struct slice){0});
        }
        TRY(advance(repair, &iter, err));
    }
    return OK;
}

/* ---- Items and indexes ---- */

static int clear_index(struct repair *repair, struct local_index *index, struct error *err) {
    index->stats = (struct stats){0};
    commit_delete(&repair->commit, key_of_part(&repair->commit.key, index->id, PART_BACKFILL));
    AUTO_ITER iter = copied(repair, index->id, PART_ROWS);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        stage_at(repair, iter.key, (struct slice){0});
        TRY(advance(repair, &iter, err));
    }
    return OK;
}

static bool read_row(struct slice stored, struct row *row) {
    struct error why;
    return !row_decode(stored, row, &why) && value_well_formed(row->item);
}

/* Only a store without checksums can hold an item that is not sound. */
static bool is_sound(struct repair *repair, const struct local_table *table,
                     const struct iter *iter, struct row *row) {
    const struct definition *definition = definition_of(table);
    struct error why;
    return definition && read_row(iter->value, row) && row->revision &&
           row->size == item_size(row->item) && !item_check(definition, row->item, true, &why) &&
           slice_equal(iter->key, buf_slice(key_of_row(&repair->commit.key, table->id, definition,
                                                       NULL, row->item)));
}

static void count_item(struct repair *repair, struct local_table *table, const struct row *row) {
    struct entry *entry = &repair->commit.new_entry;
    table->stats.items++;
    table->stats.bytes += row->size;
    timeline_recall(&repair->history.timeline, row->revision);
    for (size_t i = 0; i < table->schema.index_count; i++) {
        struct local_index *index = &table->schema.indexes[i];
        if (!index_locate(entry, table, index, row))
            continue;
        entry_encode(entry, index->definition, row);
        commit_put(&repair->commit, &entry->key, &entry->value);
        index->stats.items++;
        index->stats.bytes += entry->size;
    }
}

static int repair_items(struct repair *repair, struct local_table *table, bool *changed,
                        struct error *err) {
    for (size_t i = 0; i < table->schema.index_count; i++)
        TRY(clear_index(repair, &table->schema.indexes[i], err));
    uint64_t stated = table->stats.items; /* 0 if the count is lost */
    table->stats = (struct stats){0};
    AUTO_ITER iter = copied(repair, table->id, PART_ROWS);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        struct row row;
        if (is_sound(repair, table, &iter, &row))
            count_item(repair, table, &row);
        else
            stage_at(repair, iter.key, (struct slice){0});
        TRY(advance(repair, &iter, err));
    }
    *changed = stated > table->stats.items ||
               (!stated && losses_touch(&repair->losses, table->id, PART_ROWS));
    if (*changed && definition_of(table))
        losses_tell_items(&repair->losses, table);
    if (stated > table->stats.items)
        losses_tell(&repair->losses, table, "in all, %" PRIu64 " of its %" PRIu64 " items",
                    stated - table->stats.items, stated);
    commit_touch(&repair->commit, table);
    return apply(repair, err);
}

/* ---- Streams ---- */

/* Moves a record to the end of `span`, so that those which are left follow one another. */
static void keep_record(struct repair *repair, struct stream *stream, const struct iter *iter,
                        const struct record *record) {
    struct stream_span *span = &stream->span;
    if (record->change.offset != span->end) {
        struct buf *value = commit_value(&repair->commit);
        record_add_moved(value, iter->value, span->end);
        repair->commit.batch.bytes.failed |= value->failed;
        stage_at(repair, iter->key, buf_slice(value));
    }
    span->last = record->change.seq;
    span->end += record->length;
}

static int repair_records(struct repair *repair, const struct local_table *table,
                          struct local_table *dropped, bool *broken, struct error *err) {
    struct stream_span *span = &table->stream->span;
    bool headless = !span->first;
    span->last = span->first - !headless;
    span->end = span->start;
    if (dropped)
        dropped->schema.final.end = span->end;
    AUTO_ITER iter = copied(repair, table->stream->id, PART_RECORDS);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        struct record read;
        TRY(record_decode(iter.key, iter.value, &read, err));
        if (read.moment)
            break;
        const struct change record = read.change;
        if (record.seq != span->last + 1 && record.seq > span->last_break + 1 && span->first) {
            losses_tell(&repair->losses, table, "change records %" PRIu64 " to %" PRIu64,
                        span->last + 1, record.seq - 1);
            *broken = true;
        }
        if (span->start == span->end)
            span->first = record.seq;
        keep_record(repair, table->stream, &iter, &read);
        if (dropped && record.seq <= dropped->schema.final.last)
            dropped->schema.final.end = span->end;
        TRY(advance(repair, &iter, err));
    }
    uint64_t cleared = 0;
    TRY(clear_records(repair, table->stream->id, &cleared, err));
    if (cleared > span->last_break)
        span->last_break = cleared;
    *broken |= headless || cleared;
    return OK;
}

/* A stream that no longer explains its table gets a break, which tells its consumers so. */
static int repair_stream(struct repair *repair, const struct local_table *table, bool broken,
                         struct error *err) {
    struct stream *stream = table->stream;
    struct local_table *dropped = NULL;
    for (size_t i = 0; i < repair->catalog.table_count; i++) {
        struct local_table *other = repair->catalog.tables[i];
        if (other->stream == stream && other->schema.described->dropped)
            dropped = other;
    }
    TRY(repair_records(repair, table, dropped, &broken, err));
    struct stream_span *span = &stream->span;
    struct slice rest = buf_slice(&repair->losses.ranges);
    for (struct lost_range range; losses_next(&rest, stream->id, PART_RECORDS, &range);) {
        broken = true;
        if (!range.before.size || lost_range_is_one(range))
            losses_tell(&repair->losses, table, "any change records after %" PRIu64, span->last);
    }
    if (broken || repair->losses.unplaced) {
        span->last_break =
            (span->last > span->last_break ? span->last : span->last_break) + SEQ_SKIP;
        span->last = span->last_break;
        span->since = clock_wall();
        if (span->start == span->end)
            span->first = span->last_break + 1;
        stream_stage_head(&repair->commit, stream, span);
    }
    stream->checked = true;
    return apply(repair, err);
}

/* ---- Metadata ---- */

static int repair_meta(struct repair *repair, const struct local_table *table, struct error *err) {
    uint64_t owner = table ? table->id : OWNER_DATABASE;
    if (!losses_touch(&repair->losses, owner, PART_META))
        return OK;
    losses_tell(&repair->losses, table, "perhaps some side files, empty directories or modes");
    AUTO_ITER iter = copied(repair, owner, PART_META);
    TRY(iter_start(&iter, err));
    while (iter.more) {
        AUTO_BUF new_key = {0};
        AUTO_BUF what = {0};
        struct slice rest = buf_slice(&repair->losses.ranges);
        for (struct lost_range range; !what.size && losses_next(&rest, owner, PART_META, &range);)
            repair->losses.report->assess(key_rest(iter.key), iter.value, range, &new_key, &what);
        TRY(buf_status(&what, err));
        TRY(buf_status(&new_key, err));
        if (what.size) {
            struct commit *commit = &repair->commit;
            losses_tell(&repair->losses, table, "%s", buf_text(&what));
            stage_at(repair, iter.key, (struct slice){0});
            key_of_name(&commit->key, owner, PART_META, buf_slice(&new_key));
            stage_at(repair, commit_built(commit, &commit->key), iter.value);
        }
        TRY(advance(repair, &iter, err));
    }
    return OK;
}

/* ---- Owners whose description is lost ---- */

static bool is_known(const struct catalog *catalog, uint64_t owner) {
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct local_table *table = catalog->tables[i];
        if (owner == table->stream->id || (owner == table->id && !table->schema.described->dropped))
            return true;
        for (size_t j = 0; j < table->schema.index_count; j++)
            if (owner == table->schema.indexes[j].id)
                return true;
    }
    return owner == OWNER_DATABASE;
}

static int write_items(struct iter *iter, FILE *file, struct error *err) {
    AUTO_BUF line = {0};
    while (iter->more) {
        struct row row;
        buf_clear(&line);
        if (read_row(iter->value, &row))
            text_add_line(&line, row.item, (struct key_names){0});
        TRY(buf_status(&line, err));
        (void)fprintf(file, "%s\n", buf_text(&line));
        TRY(iter_next(iter, err));
    }
    return OK;
}

/* With no definition they can form no table, so they go to a file that `ddbfs import` reads. */
static int rescue_items(struct repair *repair, uint64_t owner, struct error *err) {
    AUTO_ITER iter = copied(repair, owner, PART_ROWS);
    TRY(iter_start(&iter, err));
    struct row row;
    if (!iter.more || !read_row(iter.value, &row) || !row.text_size) /* or else it is an index */
        return OK;
    AUTO_BUF path = {0};
    buf_printf(&path, "%s/table-%" PRIu64 ".jsonl", repair->folder, owner);
    TRY(buf_status(&path, err));
    FILE *file = fopen(buf_text(&path), "wxe");
    if (!file)
        return error_set_errno(err, errno, "cannot write %s", buf_text(&path));
    int status = write_items(&iter, file, err);
    if (!status && (fflush(file) || ferror(file) || fsync(fileno(file))))
        status = error_set_errno(err, errno, "cannot write %s", buf_text(&path));
    (void)fclose(file);
    losses_tell(&repair->losses, NULL,
                "a table's name, definition, stream and side files; its items are in the new "
                "store's folder, as table-%" PRIu64 ".jsonl",
                owner);
    return status;
}

static int repair_owners(struct repair *repair, struct error *err) {
    struct commit *commit = &repair->commit;
    AUTO_BUF next = {0};
    CLEANUP(cursor_close) struct cursor *cursor = NULL;
    TRY(cursor_open(repair->store, repair->copy.view, false, &cursor, err));
    TRY(cursor_seek(cursor, SLICE(""), err));
    for (struct slice key, value; cursor_entry(cursor, &key, &value);) {
        struct slice rest = key;
        uint64_t owner;
        if (!slice_take_varint(&rest, &owner)) {
            stage_at(repair, key, (struct slice){0});
            TRY(cursor_next(cursor, err));
            continue;
        }
        if (owner == OWNER_HISTORY)
            break;
        if (owner > repair->catalog.last_id)
            repair->catalog.last_id = owner;
        if (!is_known(&repair->catalog, owner)) {
            TRY(rescue_items(repair, owner, err));
            TRY(clear_records(repair, owner, &(uint64_t){0}, err));
            commit_discard(commit, OWNER_DATABASE, owner);
        }
        buf_clear(&next);
        buf_add(&next, key.data, key.size - rest.size - 1);
        buf_add_byte(&next, rest.data[-1] + 1);
        TRY(buf_status(&next, err));
        TRY(cursor_seek(cursor, buf_slice(&next), err));
    }
    return OK;
}

/* ---- The whole ---- */

static void raise_last_id(struct catalog *catalog, uint64_t id) {
    if (id > catalog->last_id)
        catalog->last_id = id;
}

static int repair_table(struct repair *repair, struct local_table *table, enum harm harm,
                        struct error *err) {
    bool changed = false;
    if (!table->schema.described->dropped) {
        TRY(repair_items(repair, table, &changed, err));
        TRY(repair_meta(repair, table, err));
    }
    if (harm >= HARM_STREAM && !table->stream->checked)
        TRY(repair_stream(repair, table, changed, err));
    raise_last_id(&repair->catalog, table->id);
    raise_last_id(&repair->catalog, table->stream->id);
    for (size_t i = 0; i < table->schema.index_count; i++)
        raise_last_id(&repair->catalog, table->schema.indexes[i].id);
    if (!table->schema.described->dropped)
        commit_touch(&repair->commit, table); /* its counts say where its stream ends */
    catalog_stage_table(&repair->commit, table);
    return apply(repair, err);
}

static int repair_without_past(struct repair *repair, bool had_head, struct error *err) {
    TRY(clear_history(repair, had_head, err));
    TRY(history_open(&repair->history, repair->store, err));
    if (losses_touch(&repair->losses, OWNER_DATABASE, PART_TABLES))
        losses_tell(&repair->losses, NULL, "perhaps part of the list of tables");
    for (size_t i = 0; i < repair->catalog.table_count; i++)
        TRY(repair_table(repair, repair->catalog.tables[i], HARM_PAST, err));
    TRY(repair_meta(repair, NULL, err));
    TRY(repair_owners(repair, err));
    catalog_stage_counters(&repair->commit);
    sweep_begin(&repair->history, timeline_now(&repair->history.timeline));
    return apply(repair, err);
}

/* Appends to `pastless` the id of each table that loses its earlier moments. */
static int tell_harm(struct repair *repair, struct buf *pastless, struct error *err) {
    for (size_t i = 0; i < repair->catalog.table_count; i++) {
        const struct local_table *table = repair->catalog.tables[i];
        enum harm harm = losses_harm(&repair->losses, &repair->catalog, table);
        if (harm >= HARM_STREAM)
            losses_tell(&repair->losses, table, "its change records");
        if (harm == HARM_PAST) {
            losses_tell(&repair->losses, table, "its earlier moments, also in any snapshot");
            buf_add_varint(pastless, table->id);
        }
    }
    return buf_status(pastless, err);
}

static int repair_with_past(struct repair *repair, struct error *err) {
    struct history *history = &repair->history;
    AUTO_BUF pastless = {0};
    TRY(tell_harm(repair, &pastless, err));
    if (pastless.size || losses_touch_branches(&repair->losses))
        TRY(clear_branches(repair, err));
    TRY(take_from_snapshots(repair, buf_slice(&pastless), err));
    TRY(history_open(history, repair->store, err));
    TRY(history_load_snapshots(history, err));
    TRY(history_load_branches(history, err));
    for (size_t i = 0; i < repair->catalog.table_count; i++) {
        struct local_table *table = repair->catalog.tables[i];
        enum harm harm = losses_harm(&repair->losses, &repair->catalog, table);
        if (harm)
            TRY(repair_table(repair, table, harm, err));
    }
    TRY(recount_accounts(repair, err));
    TRY(move_horizons(repair, buf_slice(&pastless), err));
    catalog_stage_counters(&repair->commit);
    sweep_begin(history, 0);
    return apply(repair, err);
}

static int repair_all(struct repair *repair, const char *damaged, struct error *err) {
    struct store *store = repair->store;
    TRY(store_salvage(damaged, store, losses_add, &repair->losses, err));
    TRY(buf_status(&repair->losses.ranges, err));
    TRY(catalog_check_store(store, damaged, err));
    repair->copy.store = repair->history.map.store = store;
    TRY(view_take(store, &repair->copy.view, err));
    /* A store that has a history has checksums too, so then nothing is wrong with the copy. */
    struct slice head;
    TRY(key_get(repair->copy, key_of_part(&repair->commit.key, OWNER_HISTORY, PART_TIMELINE), &head,
                err));
    bool had_head = head.data;
    if (had_head && !repair->losses.ranges.size && !repair->losses.unplaced)
        return OK;
    TRY(catalog_load(&repair->catalog, repair->copy, NULL, err));
    return had_head && losses_confined(&repair->losses, &repair->catalog)
               ? repair_with_past(repair, err)
               : repair_without_past(repair, had_head, err);
}

int local_salvage(const char *damaged, const char *folder, const struct salvage_report *report,
                  struct error *err) {
    struct repair repair = {folder, {.report = report}, .catalog.incomplete = true};
    repair.commit = (struct commit){
        .history = &repair.history, .catalog = &repair.catalog, .wakeup = &repair.wakeup};
    TRY(store_open(folder, &(struct store_options){.create = true}, &repair.store, err));
    int status = repair_all(&repair, damaged, err);
    commit_cancel(&repair.commit);
    commit_free(&repair.commit);
    history_close(&repair.history);
    catalog_unload(&repair.catalog);
    view_release(repair.copy.view);
    buf_free(&repair.losses.ranges);
    struct error later;
    int closed = store_close(repair.store, status ? &later : err);
    return status ? status : closed;
}

/* Opening and closing a local database and its views. */
#include "engine/local/local.h"

#include "engine/local/branch/branches.h"
#include "engine/local/branch/compare.h"
#include "engine/local/core/description.h"
#include "engine/local/jobs/jobs.h"
#include "engine/local/jobs/scheduler.h"
#include "engine/local/ops/operations.h"
#include "index/history/snapshot.h"

static int close_store(struct local *local, struct error *err) {
    if (local->history)
        history_close(local->history);
    free(local->history);
    return store_close(local->store, err);
}

static int close_view(struct local *view) {
    history_release(view->history, view->hold);
    if (view->history->sweep.wanted)
        wakeup_by(&view->live->wakeup, 0);
    view->live->view_count--;
    return OK;
}

static int local_close(struct db *db, struct error *err) {
    struct local *local = local_of(db);
    if (db->trunk) {
        branch_release(branch_of(db));
        return OK;
    }
    branches_close_all(local);
    scheduler_stop(local);
    local_unload(local);
    int status = local->live ? close_view(local) : close_store(local, err);
    free(local);
    return status;
}

static int local_sync(struct db *db, struct error *err) {
    return store_sync(local_of(db)->store, err);
}

static int local_space(struct db *db, struct statvfs *space, struct error *err) {
    return store_space(local_of(db)->store, space, err);
}

static int local_compact(struct db *db, struct db_compaction *compaction, struct error *err) {
    struct store_shrinkage shrinkage;
    TRY(store_compact(local_of(db)->store, &shrinkage, err));
    compaction->before = shrinkage.before;
    compaction->after = shrinkage.after;
    compaction->held = shrinkage.held;
    return OK;
}

static const struct history_operations history_operations = {
    .view_now = local_view_now,
    .view_at = local_view_at,
    .view_after = local_view_after,
    .view_table = local_view_table,
    .recovery_span = local_recovery_span,
    .restore_table = local_restore_table,
    .snapshot_create = local_snapshot_create,
    .snapshot_open = local_snapshot_open,
    .snapshot_remove = local_snapshot_remove,
    .snapshot_list = local_snapshot_list,
    .trim = local_trim_history,
    .purge_table = local_purge_table,
    .item_changes = local_item_changes,
    .seq_at = local_seq_at,
};

static const struct branch_operations branch_operations = {
    .create = local_branch_create,
    .open = local_branch_open,
    .discard = local_branch_discard,
    .list = local_branch_list,
    .diff = local_branch_diff,
    .merge = local_branch_merge,
};

static const struct db_operations operations = {
    .close = local_close,
    .sync = local_sync,
    .space = local_space,
    .compact = local_compact,
    .history = &history_operations,
    .branches = &branch_operations,
    .describe = local_describe,
    .list_tables = local_list_tables,
    .status = local_status,
    .create_table = local_create_table,
    .change_table = local_change_table,
    .rename_table = local_rename_table,
    .drop_table = local_drop_table,
    .get = local_get,
    .query = local_query,
    .unpin = local_unpin,
    .meta_get = local_meta_get,
    .meta_list = local_meta_list,
    .write_batch = local_write_batch,
    .prepare = local_prepare,
    .commit = local_commit,
    .abandon = local_abandon,
    .stream_span = local_stream_span,
    .changes = local_changes,
};

/* All that format 1 lacks is in the counts. On a full disk this waits for the table's next write.
 */
static int upgrade_stats(struct local *local, struct error *err) {
    for (size_t i = 0; i < local->catalog.table_count; i++) {
        struct store_reservation room = {0};
        if (!local->catalog.tables[i]->old_stats)
            continue;
        int status = store_reserve(local->store, &room, JOB_CHUNK_BYTES, true, err);
        if (status)
            return status == ERR_NO_SPACE ? OK : status;
        commit_touch(&local->commit, local->catalog.tables[i]);
        TRY(commit_apply(&local->commit, &room, err));
    }
    return OK;
}

static int start(struct local *local, const char *folder, struct error *err) {
    bool read_only = local->options.read_only;
    struct store_options options = {
        .create = !read_only, .read_only = read_only, .upgrading = local->options.upgrading};
    TRY(store_open(folder, &options, &local->store, err));
    TRY(catalog_check_store(local->store, folder, err));
    local->history = calloc(1, sizeof *local->history);
    if (!local->history)
        return FAIL_NO_MEMORY(err);
    TRY(history_open(local->history, local->store, err));
    TRY(history_load_snapshots(local->history, err));
    TRY(history_load_branches(local->history, err));
    local_use_history(local, local->history);
    TRY(catalog_load(&local->catalog, local->map, NULL, err));
    if (read_only)
        return OK;
    TRY(upgrade_stats(local, err));
    return scheduler_start(local, err);
}

int local_open(const char *folder, const struct local_options *options, struct db **db,
               struct error *err) {
    struct local *local = calloc(1, sizeof *local);
    if (!local)
        return FAIL_NO_MEMORY(err);
    local->db.operations = &operations;
    local->db.traits = (struct db_traits){.read_only = options->read_only,
                                          .sees_all_changes = true,
                                          .keeps_history = true,
                                          .free_reads = true,
                                          .holds_writes = true,
                                          .may_be_adopting = true,
                                          .conditional_batches = true,
                                          .lenient_indexes = true,
                                          .renames_tables = true,
                                          .own_streams = true};
    local->options = *options;
    local->lag.delay = options->lag;
    int status = start(local, folder, err);
    struct error ignored;
    if (status)
        local_close(&local->db, &ignored);
    else
        *db = &local->db;
    return status;
}

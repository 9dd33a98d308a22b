#include "fs/file/virtual_source.h"

#include "fs/meta/dir.h"
#include "fs/meta/merging.h"
#include "fs/virtual/refusals.h"

/* ---- Paths ---- */

static const char *mount_point(const struct virtual_source *source) {
    return source->dentry.in_view ? superblock.view : superblock.directory;
}

static bool is_better(const struct mount_row *a, const struct mount_row *b, const char *point) {
    if (strlen(a->root) != strlen(b->root))
        return strlen(a->root) < strlen(b->root);
    return strcmp(a->point, point) == 0;
}

/* Empty for a caller that the daemon cannot see, or that has only a descriptor of the mount. That
 * one gets the daemon's paths. */
static const struct mount_table *callers_mounts(struct virtual_source *source) {
    struct mount_table *mounts = &source->mounts;
    if (source->mounts_known)
        return mounts;
    source->mounts_known = true;
    *mounts = mount_table_read(source->pid);
    dev_t device = source->dentry.in_view ? superblock.view_device : superblock.device;
    size_t count = 0;
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount_row row = mounts->rows[i];
        if (row.device != device || row.covered)
            continue;
        size_t at = count++;
        for (; at && is_better(&row, &mounts->rows[at - 1], mount_point(source)); at--)
            mounts->rows[at] = mounts->rows[at - 1];
        mounts->rows[at] = row;
    }
    mounts->count = count;
    return mounts;
}

static bool add_absolute(void *context, struct buf *out, struct slice path) {
    struct virtual_source *source = context;
    const struct mount_table *mounts = callers_mounts(source);
    const struct dentry *dentry = &source->dentry;
    if (dentry->volume) {
        path = slice_after(path, 1);
        if (dentry->volume->table) /* the volume's top is that table's directory */
            slice_take_until(&path, '/');
        buf_clear(&source->scratch);
        buf_printf(&source->scratch, "/%.*s/%.*s", (int)dentry->volume_prefix, dentry->text.data,
                   SLICE_ARG(path));
        out->failed |= source->scratch.failed;
        path = buf_slice(&source->scratch);
    }
    const char *point = mounts->count ? NULL : mount_point(source);
    for (size_t i = 0; !point && i < mounts->count; i++)
        if (path_take_folder(&path, mounts->rows[i].root))
            point = mounts->rows[i].point;
    if (!point)
        return false;
    buf_add_text(out, point);
    buf_add_slice(out, path);
    return true;
}

/* Takes off a mount point at which the folder `root` of the filesystem is shown. */
static bool take_mount(struct virtual_source *source, const char *root, struct slice *path) {
    const struct mount_table *mounts = callers_mounts(source);
    for (size_t i = 0; i < mounts->count; i++)
        if (!strcmp(mounts->rows[i].root, root) && path_take_folder(path, mounts->rows[i].point))
            return true;
    return !mounts->count && !root[0] && path_take_folder(path, mount_point(source));
}

static bool take_root(void *context, struct slice *path) {
    struct virtual_source *source = context;
    const struct dentry *dentry = &source->dentry;
    if (!dentry->volume)
        return take_mount(source, "", path);
    buf_clear(&source->scratch);
    buf_printf(&source->scratch, "/%.*s", (int)dentry->volume_prefix, dentry->text.data);
    const char *top = buf_text(&source->scratch);
    return !source->scratch.failed &&
           (take_mount(source, top, path) ||
            (take_mount(source, "", path) && path_take_folder(path, top)));
}

/* ---- The rest of the host ---- */

static bool admits(void *context, const struct file_attrs *attrs) {
    const struct virtual_source *source = context;
    return guest_may_read(source->uid, source->gid, attrs);
}

/* The deletion stands even if this fails; then the partition goes with its last item. */
static void keep_emptied_partition(void *context, const struct table *table, struct value key) {
    const struct virtual_source *source = context;
    AUTO_DIR dir = {0};
    AUTO_EDITS edits = {0};
    struct error ignored;
    bool exists = true;
    dir_of_item(&dir, source->dentry.db, table, key);
    if (dir.partition.size)
        partition_exists(&dir, map_get(key, hash_key(&table->definition->keys)->name), &exists,
                         &ignored);
    if (!exists && dir_touch(&edits, &dir, DINODE_KEPT, &ignored) == OK)
        edits_apply(dir.db, &edits, &ignored);
}

static void report_failure(void *context, const struct error *err) {
    const struct virtual_source *source = context;
    refusals_add(source->pid, buf_slice(&source->dentry.text), SLICE(""), err);
}

static int hold(void *context, size_t bytes, struct error *err) {
    struct virtual_source *source = context;
    return memory_hold(&source->held, bytes, err);
}

static bool count_file(void *context, struct slice key, struct slice value) {
    (void)key;
    *(uint64_t *)context += value.size && !value.data[0];
    return true;
}

static int count_side_files(void *context, const struct table *table, uint64_t *count,
                            struct error *err) {
    const struct virtual_source *source = context;
    *count = 0;
    return db_meta_list(source->dentry.db, table, SIDE_ENTRIES, SLICE(""), count_file, count, err);
}

int virtual_source_open(struct virtual_source *source, const struct op *op, struct dentry *dentry,
                        uint64_t start, struct error *err) {
    source->dentry = dentry_take(dentry);
    dentry = &source->dentry;
    source->pid = op->pid;
    source->uid = op->uid;
    source->gid = op->gid;
    source->host = (struct virtual_host){.db = dentry->db,
                                         .api = superblock.api,
                                         .stashes = &read_pool,
                                         .context = source,
                                         .add_absolute = add_absolute,
                                         .take_root = take_root,
                                         .admits = op_by_guest(op) ? admits : NULL,
                                         .deleted = keep_emptied_partition,
                                         .failed = report_failure,
                                         .hold = hold,
                                         .merge_rules = &merging_rules,
                                         .count_side_files = count_side_files};
    return virtual_open(&source->host, &dentry->path, start, &source->file, err);
}

void virtual_source_close(struct virtual_source *source) {
    virtual_close(source->file);
    if (source->held)
        memory_hold(&source->held, 0, NULL);
    dentry_free(&source->dentry);
    mount_table_free(&source->mounts);
    buf_free(&source->scratch);
}

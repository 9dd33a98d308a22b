/* Starting and ending the filesystem. */
#include <errno.h>
#include <sys/random.h>

#include "fs/inode/cache.h"
#include "fs/inode/drop.h"
#include "fs/inode/handle.h"
#include "fs/inode/times.h"
#include "fs/meta/collision.h"
#include "fs/meta/dir.h"
#include "fs/notify/announce.h"
#include "fs/notify/changes.h"
#include "fs/notify/service.h"
#include "fs/notify/stub.h"
#include "fs/ops/ops.h"
#include "fs/path/mount_table.h"
#include "fs/view/dir_cache.h"
#include "fs/view/invalidator.h"
#include "fs/view/leases.h"
#include "fs/write/resume.h"

int fs_init(const struct superblock *options, struct error *err) {
    assert(!superblock.db && "a process serves one mount");
    superblock = *options;
    superblock.started = clock_wall();
    if (getrandom(&superblock.first_id, sizeof(superblock.first_id), 0) < 0)
        return error_set_errno(err, errno, "cannot get random bytes");
    TRY(cache_init(err));
    times_note_all_read();
    changes_observe();
    collisions_resolve_reserved(superblock.db);
    return adoptions_resume(err);
}

static dev_t device_at(const struct mount_table *mounts, const char *point) {
    for (size_t i = 0; point && i < mounts->count; i++)
        if (!mounts->rows[i].covered && strcmp(mounts->rows[i].point, point) == 0)
            return mounts->rows[i].device;
    return 0;
}

void fs_mounted(void) {
    AUTO_MOUNT_TABLE mounts = mount_table_read(MOUNTS_OF_SELF);
    superblock.device = device_at(&mounts, superblock.directory);
    superblock.view_device = device_at(&mounts, superblock.view);
}

void fs_quiesce_view(void) {
    view_end_leases();
}

void fs_destroy_view(void) {
    ops_end_all(true);
    handles_release_all(true);
    dir_caches_settle();
    invalidator_stop();
    inodes_free_view();
}

void fs_quiesce(void) {
    superblock.unmounting = true;
    service_watch_stop();
    announce_stop();
    drops_await_all();
    adoptions_stop();
}

void fs_destroy(void) {
    if (!superblock.db)
        return;
    ops_end_all(false);
    handles_release_all(false);
    times_finish();
    db_observe(superblock.db, NULL);
    dirs_store_times();
    queue_discard(queue_serial());
    stub_free();
    volumes_close_all();
    inodes_free();
}

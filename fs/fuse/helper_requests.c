#include "fs/fuse/helper_requests.h"

#include "fs/fuse/operations.h"
#include "fs/fuse/request.h"
#include "fs/inode/drop.h"
#include "fs/notify/announce.h"
#include "fs/notify/helper.h"
#include "fs/notify/stub.h"
#include "fs/notify/watchers.h"

static bool from_helper(fuse_req_t fuse) {
    return helper_is(fuse_req_ctx(fuse)->pid);
}

/* Ends the call as request_succeeded does, but a failure is nothing for .errors. */
static bool succeeded(fuse_req_t fuse, int status) {
    if (status)
        fuse_reply_err(fuse, errno_of((enum status)status));
    return !status;
}

/* Readers of .stream rely on the size that the kernel is given, so it must be the present one. */
static int complete(fuse_req_t fuse, struct entry *entry) {
    if (entry->inode->kind != INODE_VIRTUAL)
        return OK;
    drops_guard(NULL); /* this may wait, and the helper holds no real directory by now */
    struct fuse_call request;
    struct entry found;
    request_begin(&request, fuse, inode_node_id(entry->inode), NULL);
    int status = fs_getattr(&request.op, entry->inode, &found, &request.err);
    request_succeeded(&request, OK);
    if (!status)
        entry->attributes = found.attributes;
    return status;
}

static void finish_entry(fuse_req_t fuse, int status, struct entry *entry) {
    if (!succeeded(fuse, status))
        return;
    if (!succeeded(fuse, complete(fuse, entry))) {
        inode_forget(entry->inode, 1);
        return;
    }
    struct fuse_entry_param answer = entry_answer(entry);
    fuse_reply_entry(fuse, &answer);
}

static void give_attributes(fuse_req_t fuse, fuse_ino_t inode) {
    struct entry entry;
    if (succeeded(fuse, stub_attributes(session_inode(fuse, inode), &entry)) &&
        succeeded(fuse, complete(fuse, &entry)))
        fuse_reply_attr(fuse, &entry.attributes, 0);
}

/* The helper's open files have no handle, which is how a RELEASE is known: it names no caller. */
static const struct fuse_file_info no_handle = {.direct_io = 1, .keep_cache = 1, .noflush = 1};

static void on_lookup(fuse_req_t fuse, fuse_ino_t parent, const char *name) {
    struct entry entry;
    if (from_helper(fuse)) {
        finish_entry(fuse, stub_lookup(session_inode(fuse, parent), name, &entry), &entry);
        return;
    }
    watchers_add_caller(fuse_req_ctx(fuse)->pid, fuse_req_ctx(fuse)->uid);
    operations.lookup(fuse, parent, name);
}

static void on_getattr(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *file) {
    if (from_helper(fuse))
        give_attributes(fuse, inode);
    else
        operations.getattr(fuse, inode, file);
}

static void on_setattr(fuse_req_t fuse, fuse_ino_t inode, struct stat *to, int which,
                       struct fuse_file_info *file) {
    if (from_helper(fuse))
        give_attributes(fuse, inode);
    else
        operations.setattr(fuse, inode, to, which, file);
}

static void on_mkdir(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode) {
    struct entry entry;
    if (from_helper(fuse))
        finish_entry(fuse, stub_make(session_inode(fuse, parent), name, &entry), &entry);
    else
        operations.mkdir(fuse, parent, name, mode);
}

static void on_create(fuse_req_t fuse, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file) {
    struct entry entry;
    if (!from_helper(fuse)) {
        operations.create(fuse, parent, name, mode, file);
    } else if (succeeded(fuse, stub_make(session_inode(fuse, parent), name, &entry))) {
        struct fuse_entry_param answer = entry_answer(&entry);
        fuse_reply_create(fuse, &answer, &no_handle);
    }
}

static void on_unlink(fuse_req_t fuse, fuse_ino_t parent, const char *name) {
    if (from_helper(fuse))
        fuse_reply_err(fuse, errno_of((enum status)stub_remove()));
    else
        operations.unlink(fuse, parent, name);
}

static void on_rmdir(fuse_req_t fuse, fuse_ino_t parent, const char *name) {
    if (from_helper(fuse))
        fuse_reply_err(fuse, errno_of((enum status)stub_remove()));
    else
        operations.rmdir(fuse, parent, name);
}

static void on_open(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *file) {
    struct entry entry;
    if (!from_helper(fuse))
        operations.open(fuse, inode, file);
    else if (succeeded(fuse, stub_attributes(session_inode(fuse, inode), &entry)))
        fuse_reply_open(fuse, &no_handle);
}

static void on_flush(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *file) {
    if (file->fh)
        operations.flush(fuse, inode, file);
    else
        fuse_reply_err(fuse, 0);
}

static void on_release(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *file) {
    if (file->fh)
        operations.release(fuse, inode, file);
    else
        fuse_reply_err(fuse, 0);
}

/* `ddbfs unmount` syncs the root first. */
static void on_fsyncdir(fuse_req_t fuse, fuse_ino_t inode, int data_only,
                        struct fuse_file_info *file) {
    if (inode == FUSE_ROOT_ID)
        announce_expect_unmount();
    operations.fsyncdir(fuse, inode, data_only, file);
}

struct fuse_lowlevel_ops operations_with_helper(void) {
    struct fuse_lowlevel_ops all = operations;
    all.lookup = on_lookup;
    all.getattr = on_getattr;
    all.setattr = on_setattr;
    all.mkdir = on_mkdir;
    all.create = on_create;
    all.unlink = on_unlink;
    all.rmdir = on_rmdir;
    all.open = on_open;
    all.flush = on_flush;
    all.release = on_release;
    all.fsyncdir = on_fsyncdir;
    return all;
}

/* Makes the kernel forget a name, or a file's pages. The kernel takes a lock to do that, and its
 * holder may be waiting for the daemon, so the request is sent from another thread. cache.h says
 * when it is needed. */
#pragma once

#include "fs/core/op.h"
#include "fs/inode/inode.h"

/* Whether the request that is being served holds that directory's lock. */
bool locked_by_caller(const struct inode *directory);

/* Starts to drop the inode's name. */
void drop_name(const struct inode *inode);
/* Waits for the names that this task has begun to drop, but for those in a directory that its
 * request has locked. `context` is not used. */
void drops_settle(void *context);
/* Starts to drop a name in a directory that `op` has locked, and will release to try again. */
void drop_name_before_retry(const struct op *op, const struct inode *inode);
/* Call it in each lookup. It waits for those names if the second try is looking up one of the
 * directories that it will lock, which is the last moment at which it holds no lock. */
void drops_await_before_retry(const struct op *op, const struct inode *parent, const char *name);
/* Starts to drop the names that removed.h has gathered. */
void drop_removed(void);
/* Makes the kernel read the inode's bytes again. May wait. */
void drop_pages(const struct inode *inode);

/* Waits for the names and pages that are being dropped. None follow once `unmounting` is set. */
void drops_await_all(void);
/* Waits for the names that are being dropped in `directory` and above it, and holds back any more
 * until it is called with NULL, which never waits. A thread that is waiting for a directory's lock
 * cannot be killed, and neither can a holder of that lock whose request the daemon has read. */
void drops_guard(const struct inode *directory);

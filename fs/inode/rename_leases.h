/* A rename holds the locks of its directories, so a leased name in them could be dropped only after
 * it had returned. If such a name is in its way, the lease is revoked and the rename is sent back
 * with ERR_STALE. The kernel tries it once more, and only once. */
#pragma once

#include "fs/inode/cache.h"

/* Whether the rename `op` has been sent back. Ask once, at its start, since this forgets it. */
bool rename_take_second_try(const struct op *op);
/* For a first try. `source` is the current inode at `from`, or NULL. */
int rename_revoke_leases(struct op *op, struct inode *source, const struct dentry *from,
                         const struct dentry *to, struct error *err);

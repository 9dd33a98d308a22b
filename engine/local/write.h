/* What the database's own deletes share with a caller's batch. */
#pragma once

#include "engine/local/plan.h"

/* Does one commit's worth of a WRITE_BATCH, and advances its `done`. The caller calls db_settle.
 * May wait: only for log space, if the first key is free and the write is not billed. */
int write_chunk(struct local *local, struct write *write, enum cause cause, struct error *err);

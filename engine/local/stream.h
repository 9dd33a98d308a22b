/* Keeping a table's change records. */
#pragma once

#include "engine/local/commit.h"

/* Finds the span of a stream whose id is set. */
int stream_load(struct local *local, struct stream *stream, struct error *err);
/* Stages where the records of `stream` start. The rest of its span is read from its last record. */
void stream_stage_head(struct local *local, const struct stream *stream,
                       const struct stream_span *span);
/* Stages the record of a change, if the table has a stream. The table must have been touched. */
void stream_stage(struct local *local, struct local_table *table, const struct item_change *change);

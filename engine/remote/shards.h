/* A DynamoDB stream as one sequence of records. A shard is read only after its parent, which keeps
 * each item's records in order, and shards that are open together are merged by time. */
#pragma once

#include "engine/remote/service.h"

/* Set `arn` and zero the rest. */
struct shards {
    json_t *arn;
    struct link all;
    int64_t listed;  /* clock_steady(); 0 if they must be listed again */
    int64_t started; /* clock_wall() at which this round began */
    int64_t created; /* of the stream */
};

/* Begins a round, which goes on until it has caught up with the present. */
void shards_start_round(struct shards *shards);
/* Sets `record` to a new reference to the next record, or to NULL at the end of the round.
 * ERR_TRIMMED says that records have been missed; the next call goes on past them. May wait. */
int shards_next(struct service *service, struct shards *shards, json_t **record, struct error *err);
void shards_free(struct shards *shards);

int64_t record_time(const json_t *record);

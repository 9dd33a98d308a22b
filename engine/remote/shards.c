#include "engine/remote/shards.h"

#define LIST_LIFETIME (10 * SECONDS)
/* A page may be empty with records behind it, above all at the start of a shard. */
enum { FIRST_EMPTY_PAGE_LIMIT = 50, EMPTY_PAGE_LIMIT = 2, SHARD_LIMIT = 100000 };

struct shard {
    struct link link;
    json_t *description;
    struct shard *parent; /* NULL if the service has forgotten it */
    json_t *iterator;     /* NULL if one must be asked for */
    json_t *position;     /* the last SequenceNumber fetched, or NULL */
    json_t *records;      /* fetched, of which `taken` have been given out */
    size_t taken;
    bool ended;   /* nothing follows `records` */
    bool resting; /* caught up, for this round */
    bool visited; /* has caught up before */
    bool listed;
};

static struct shard *shard_at(struct link *link) {
    return CONTAINER_OF(link, struct shard, link);
}

static json_t *head_of(const struct shard *shard) {
    return json_array_get(shard->records, shard->taken);
}

static bool is_finished(const struct shard *shard) {
    return shard->ended && !head_of(shard);
}

static void shard_free(struct shard *shard) {
    list_remove(&shard->link);
    json_decref(shard->description);
    json_decref(shard->iterator);
    json_decref(shard->position);
    json_decref(shard->records);
    free(shard);
}

void shards_free(struct shards *shards) {
    for (struct link *link; (link = list_first(&shards->all));)
        shard_free(shard_at(link));
    json_decref(shards->arn);
    *shards = (struct shards){0};
}

int64_t record_time(const json_t *record) {
    return json_time(
        json_object_get(json_object_get(record, "dynamodb"), "ApproximateCreationDateTime"));
}

/* ---- Listing ---- */

static struct shard *find(struct shards *shards, const json_t *id) {
    LIST_EACH (link, &shards->all)
        if (json_equal(json_object_get(shard_at(link)->description, "ShardId"), id))
            return shard_at(link);
    return NULL;
}

static int take_shard(struct shards *shards, json_t *description, struct error *err) {
    struct shard *shard = find(shards, json_object_get(description, "ShardId"));
    if (!shard) {
        if (!(shard = calloc(1, sizeof *shard)))
            return FAIL_NO_MEMORY(err);
        list_append(&shards->all, &shard->link);
    }
    json_replace(&shard->description, description);
    shard->listed = true;
    return OK;
}

/* Forgets finished shards once the service has, and finds the parents of the rest. */
static void relate(struct shards *shards) {
    for (struct link *link = list_first(&shards->all), *next; link; link = next) {
        next = list_next(&shards->all, link);
        if (!shard_at(link)->listed && is_finished(shard_at(link)))
            shard_free(shard_at(link));
    }
    LIST_EACH (link, &shards->all) {
        struct shard *shard = shard_at(link);
        shard->parent = find(shards, json_object_get(shard->description, "ParentShardId"));
        shard->listed = false;
    }
}

static int list(struct service *service, struct shards *shards, struct error *err) {
    AUTO_CALL call = {.operation = "DescribeStream", .kind = CALL_STREAM};
    AUTO_JSON *all = json_array();
    json_t *last = NULL;
    size_t pages = 0;
    do {
        TRY(service_call_json(
            service, &call,
            json_pack("{sO sO*}", "StreamArn", shards->arn, "ExclusiveStartShardId", last), err));
        const json_t *stream = json_object_get(call.reply, "StreamDescription");
        if (json_array_extend(all, json_object_get(stream, "Shards")) ||
            json_array_size(all) + pages++ > SHARD_LIMIT)
            return FAIL(err, ERR_IO, "the service's reply to DescribeStream is not DynamoDB's");
        shards->created = json_time(json_object_get(stream, "CreationRequestDateTime"));
        last = json_object_get(stream, "LastEvaluatedShardId");
    } while (json_is_string(last));
    for (size_t i = 0; i < json_array_size(all); i++)
        TRY(take_shard(shards, json_array_get(all, i), err));
    relate(shards);
    shards->listed = clock_steady();
    return OK;
}

/* ---- Reading one shard ---- */

static int get_iterator(struct service *service, const struct shards *shards, struct shard *shard,
                        struct error *err) {
    AUTO_CALL call = {.operation = "GetShardIterator", .kind = CALL_STREAM};
    TRY(service_call_json(service, &call,
                          json_pack("{sO sO? ss sO*}", "StreamArn", shards->arn, "ShardId",
                                    json_object_get(shard->description, "ShardId"),
                                    "ShardIteratorType",
                                    shard->position ? "AFTER_SEQUENCE_NUMBER" : "TRIM_HORIZON",
                                    "SequenceNumber", shard->position),
                          err));
    json_replace(&shard->iterator, json_object_get(call.reply, "ShardIterator"));
    shard->ended = !json_is_string(shard->iterator);
    return OK;
}

/* `moved` says whether the iterator has. */
static int get_records(struct service *service, const struct shards *shards, struct shard *shard,
                       bool *moved, struct error *err) {
    if (!shard->iterator)
        TRY(get_iterator(service, shards, shard, err));
    if (shard->ended)
        return OK;
    AUTO_CALL call = {.operation = "GetRecords", .kind = CALL_STREAM};
    TRY(service_call_json(service, &call, json_pack("{sO}", "ShardIterator", shard->iterator),
                          err));
    json_t *next = json_object_get(call.reply, "NextShardIterator");
    *moved = !json_equal(next, shard->iterator);
    json_replace(&shard->iterator, next);
    json_replace(&shard->records, json_object_get(call.reply, "Records"));
    shard->taken = 0;
    shard->ended = !json_is_string(next);
    const json_t *last = json_array_get(shard->records, json_array_size(shard->records) - 1);
    if (last)
        json_replace(&shard->position,
                     json_object_get(json_object_get(last, "dynamodb"), "SequenceNumber"));
    shard->resting = last && record_time(last) > shards->started;
    return OK;
}

static bool is_closed(const struct shard *shard) {
    const json_t *range = json_object_get(shard->description, "SequenceNumberRange");
    return json_is_string(json_object_get(range, "EndingSequenceNumber"));
}

/* Reads until the shard has a record to give, has ended, or has nothing more for now. */
static int fill(struct service *service, struct shards *shards, struct shard *shard,
                struct error *err) {
    unsigned patience = shard->visited ? EMPTY_PAGE_LIMIT : FIRST_EMPTY_PAGE_LIMIT;
    for (unsigned pages = 1; !head_of(shard) && !shard->ended && !shard->resting; pages++) {
        if (task_interrupted())
            return FAIL(err, ERR_INTERRUPTED, "interrupted");
        bool moved = false;
        int status = get_records(service, shards, shard, &moved, err);
        if (status == ERR_EXPIRED_ITERATOR || status == ERR_TRIMMED)
            json_replace(&shard->iterator, NULL);
        if (status == ERR_TRIMMED)
            json_replace(&shard->position, NULL);
        shard->ended |= status == ERR_NOT_FOUND;
        if (shard->ended && !is_closed(shard))
            shards->listed = 0; /* it has children now */
        if (status == ERR_EXPIRED_ITERATOR && pages == 1)
            continue;
        TRY(status == ERR_NOT_FOUND ? FAIL(err, ERR_TRIMMED, "a shard has expired") : status);
        if (!head_of(shard))
            shard->resting = !moved || (pages >= patience && !is_closed(shard));
    }
    shard->visited |= shard->resting;
    return OK;
}

/* ---- Merging ---- */

void shards_start_round(struct shards *shards) {
    shards->started = clock_wall();
    if (clock_steady() - shards->listed > LIST_LIFETIME)
        shards->listed = 0;
    LIST_EACH (link, &shards->all)
        shard_at(link)->resting = false;
}

static bool may_read(const struct shard *shard) {
    return !shard->parent || is_finished(shard->parent);
}

/* Finds the shard with the earliest record. Sets `again` if another may now be read. */
static int choose(struct service *service, struct shards *shards, struct shard **earliest,
                  bool *again, struct error *err) {
    *earliest = NULL;
    *again = false;
    if (!shards->listed)
        TRY(list(service, shards, err));
    LIST_EACH (link, &shards->all) {
        struct shard *shard = shard_at(link);
        if (is_finished(shard) || !may_read(shard))
            continue;
        TRY(fill(service, shards, shard, err));
        *again |= is_finished(shard) || !shards->listed;
        if (head_of(shard) &&
            (!*earliest || record_time(head_of(shard)) < record_time(head_of(*earliest))))
            *earliest = shard;
    }
    return OK;
}

int shards_next(struct service *service, struct shards *shards, json_t **record,
                struct error *err) {
    struct shard *earliest = NULL;
    for (bool again = true; again;)
        TRY(choose(service, shards, &earliest, &again, err));
    *record = earliest ? json_incref(head_of(earliest)) : NULL;
    if (earliest && ++earliest->taken == json_array_size(earliest->records))
        json_replace(&earliest->records, NULL);
    return OK;
}

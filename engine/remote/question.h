/* A query as the request that asks it, and what is left to do here because DynamoDB cannot. */
#pragma once

#include "engine/remote/request.h"

struct question {
    struct buf text;    /* an open request, without its start and its limit */
    bool hopeless;      /* nothing can match, and DynamoDB would refuse the request */
    struct value after; /* where to start, if that is inside the range */
    bool own_filter;    /* the filter is not in the request */
    bool exact;         /* every row that comes is wanted */
    bool counting;      /* no rows come, only their number */
    bool whole_items;   /* rows are not cut down by an index or a projection */
    bool index_entries; /* rows are cut down by the index alone */
    /* A Scan comes in the service's order. This one lists a table's directory, so it is gathered
     * whole, within a budget, and sorted. */
    bool gathered;
};

/* Free `question` also on failure. */
int question_ask(const struct query *query, struct question *question, struct error *err);
void question_free(struct question *question);
/* Whether a row that the service sent is one that `query` wants. */
bool question_admits(const struct question *question, const struct query *query, struct value item);

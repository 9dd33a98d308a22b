/* Exact decimals: up to 38 digits, from 1E-130 to just below 1E+126. None passes through a double.
 * Every number here but a `text` is the canonical body of an N value. */
#pragma once

#include "index/base/bytes.h"

/* Appends the canonical form of anything that DynamoDB takes for a number. */
int number_parse(struct buf *out, struct slice text, struct error *err);
int number_compare(struct slice a, struct slice b);
/* Append the result; ERR_VALIDATION if it needs more digits or leaves the range. */
int number_add(struct buf *out, struct slice a, struct slice b, struct error *err);
int number_subtract(struct buf *out, struct slice a, struct slice b, struct error *err);
/* The greatest whole number not above `number`, clamped to int64_t. */
int64_t number_floor(struct slice number);

/* value_well_formed, value_size and value_add_sortable, for a number. */
bool number_well_formed(struct slice text);
size_t number_size(struct slice number);
void number_add_sortable(struct buf *out, struct slice number);

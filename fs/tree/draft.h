/* A JSON document that is being written: bytes that may come in any order, checked from the start
 * as far as they have come. Nothing here waits. */
#pragma once

#include "fs/tree/file_text.h"

/* Zero all but `rules`. */
struct draft {
    struct text_rules rules;
    struct file_text text;
    struct text_reader *reader;
    size_t checked; /* the bytes that `reader` has seen */
};

void draft_free(struct tree *tree, struct draft *draft);
/* Forgets what has been checked, as must be done before any of those bytes change. */
void draft_rewind(struct draft *draft);
/* Checks the text up to `end`. After an error, rewind. */
int draft_check(struct draft *draft, size_t end, struct error *err);
/* The document if it is whole, else NO_VALUE. Borrowed until a rewind. */
struct value draft_value(const struct draft *draft);
/* Fails, saying where, if the document stops short. After an error, rewind. */
int draft_finish(struct draft *draft, struct error *err);

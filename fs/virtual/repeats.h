/* Counts the keys that come again in one import, in bounded memory.
 *
 * The first 786,432 keys are remembered by a 64-bit hash. A later one counts as repeated if its put
 * replaces a revision that is newer than the import. */
#pragma once

#include "engine/db/write.h"

/* All zero is empty. */
struct repeats {
    uint64_t count;
    uint64_t *hashes; /* open addressing; 0 is a free slot */
    size_t slots, used;
    uint64_t first_revision;
};

/* Notes a put that has been applied. */
void repeats_add(struct repeats *repeats, const struct action *put);
size_t repeats_size(const struct repeats *repeats); /* the bytes that it holds */
void repeats_free(struct repeats *repeats);

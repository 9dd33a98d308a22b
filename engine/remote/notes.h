/* The mount's notes, which a service has no place for. They last as long as the mount. Nothing
 * here waits. */
#pragma once

#include "engine/db/write.h"

/* All zero is empty. */
struct notes {
    struct note **sorted;
    size_t count, capacity;
    size_t bytes;
};

void notes_free(struct notes *notes);

struct remote;

/* Whether notes_apply could succeed now. */
int notes_check(struct remote *remote, const struct write *write, struct error *err);
/* Makes all the changes to notes in `write`, or none. With `owner`, they are all that table's. */
int notes_apply(struct remote *remote, const struct write *write, const struct table *owner,
                struct error *err);

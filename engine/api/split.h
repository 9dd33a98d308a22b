/* Reading text that is made of parts. */
#pragma once

#include "index/base/bytes.h"

/* Takes what comes before the next `separator`, or everything, off the front of `rest`, and drops
 * the separator. */
static inline struct slice slice_take_until(struct slice *rest, char separator) {
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct slice part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = slice_after(*rest, part.size + (end != NULL));
    return part;
}

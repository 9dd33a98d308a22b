#include "index/store/allotment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

enum { ALLOTMENT_STEP = 1 << 20 };

/* A filesystem that cannot set space aside reports a full disk later, from the write. */
static bool allot(struct allotment *allotment, size_t size) {
    off_t start = (off_t)allotment->size;
    if (TEMP_FAILURE_RETRY(fallocate(allotment->fd, allotment->mode, start, (off_t)size - start)) &&
        errno != EOPNOTSUPP)
        return false;
    allotment->size = size;
    return true;
}

int allotment_grow(struct allotment *allotment, size_t size, struct error *err) {
    if (size <= allotment->size || allot(allotment, size + ALLOTMENT_STEP) ||
        allot(allotment, size))
        return OK;
    return error_set_errno(err, errno, "the store cannot grow");
}

void allotment_trim(struct allotment *allotment, size_t size, size_t length) {
    if (allotment->size <= size + 2 * (size_t)ALLOTMENT_STEP ||
        ftruncate(allotment->fd, (off_t)length))
        return;
    allotment->size = length;
    if (size > length)
        allot(allotment, size);
}

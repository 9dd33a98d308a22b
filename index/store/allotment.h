/* Disk space that is set aside for a file, so that a later write to it cannot lack any. */
#pragma once

#include <stddef.h>

#include "index/base/error.h"

struct allotment {
    int fd;
    int mode; /* for fallocate */
    size_t size;
};

/* Grows `allotment` to at least `size`, and by a generous step if the disk allows. ERR_NO_SPACE if
 * it is full. */
int allotment_grow(struct allotment *allotment, size_t size, struct error *err);
/* If `allotment` far exceeds `size`, cuts its file to `length` and gives back all above `size`. */
void allotment_trim(struct allotment *allotment, size_t size, size_t length);

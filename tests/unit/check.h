/* Assertions for the unit tests. A failure ends the program, and meson reports it. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "index/base/bytes.h"

static inline void check_that(bool holds, const char *file, int line, const char *what) {
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, what);
    abort();
}

#define CHECK(condition) check_that((condition), __FILE__, __LINE__, #condition)
/* Needs a `struct error err` in scope. */
#define CHECK_OK(call) check_that((call) == OK, __FILE__, __LINE__, err.message)
#define CHECK_TEXT(slice, text) CHECK(slice_equal((slice), slice_of(text)))

/* Slices, which borrow bytes, and buffers, which own them; and the cleanup attribute that frees
 * them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "index/base/error.h"

/* clang 14 does not count the cleanup as a use of the variable. */
#define CLEANUP(destructor) __attribute__((cleanup(destructor), unused))
#define AUTO_FREE CLEANUP(free_pointer)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

static inline void free_pointer(void *pointer) {
    free(*(void **)pointer);
}

/* Borrowed bytes, not NUL-terminated. `data` may be NULL when `size` is 0. */
struct slice {
    const char *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})
/* The two arguments of "%.*s". */
#define SLICE_ARG(slice) (int)(slice).size, (slice).data ? (slice).data : ""

static inline struct slice slice_of(const char *text) {
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_after(struct slice slice, size_t skip) {
    return skip ? (struct slice){slice.data + skip, slice.size - skip} : slice;
}

/* Orders as unsigned bytes, a prefix first. */
static inline int slice_compare(struct slice a, struct slice b) {
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool slice_equal(struct slice a, struct slice b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_starts(struct slice slice, struct slice prefix) {
    return slice.size >= prefix.size &&
           slice_equal((struct slice){slice.data, prefix.size}, prefix);
}

static inline bool slice_ends(struct slice slice, struct slice suffix) {
    return slice.size >= suffix.size &&
           slice_equal(slice_after(slice, slice.size - suffix.size), suffix);
}

/* Takes what comes before the next `separator`, or everything, off the front of `rest`, and drops
 * the separator. */
static inline struct slice slice_take_until(struct slice *rest, char separator) {
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct slice part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = slice_after(*rest, part.size + (end != NULL));
    return part;
}

/* At most `size` bytes from `offset` on, as a read of a file gives them. */
static inline struct slice slice_window(struct slice text, uint64_t offset, size_t size) {
    if (offset >= text.size)
        return (struct slice){0};
    return (struct slice){text.data + offset,
                          size < text.size - offset ? size : text.size - offset};
}

#define UTF8_BOM "\xEF\xBB\xBF"

static inline struct slice utf8_skip_bom(struct slice text) {
    return slice_starts(text, SLICE(UTF8_BOM)) ? slice_after(text, strlen(UTF8_BOM)) : text;
}

/* The longest length, at most `limit`, that does not end inside a UTF-8 character. */
size_t utf8_cut(struct slice text, size_t limit);

/* Owned, growing bytes; all zero is empty. A failed allocation sets `failed` and drops that and
 * all later additions, so a builder adds freely and asks buf_status once, before it uses them. */
struct buf {
    char *data;
    size_t size, capacity;
    bool failed;
};

#define AUTO_BUF CLEANUP(buf_free) struct buf

void buf_free(struct buf *buf);
bool buf_grow(struct buf *buf, size_t more);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The contents with a NUL after them that `size` does not count; "" if `buf` has failed. */
const char *buf_text(struct buf *buf);
void buf_add_be64(struct buf *buf, uint64_t number);
void buf_add_varint(struct buf *buf, uint64_t number);
/* Appends   size:varint  bytes. */
void buf_add_sized(struct buf *buf, struct slice bytes);
/* These take their number off the front of `from`; false if it is not all there. */
bool slice_take_be64(struct slice *from, uint64_t *number);

static inline bool slice_take_varint(struct slice *from, uint64_t *number) {
    uint64_t sum = 0;
    for (size_t i = 0; i < from->size && i < 10; i++) {
        unsigned char byte = (unsigned char)from->data[i];
        sum |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            *from = (struct slice){from->data + i + 1, from->size - i - 1};
            *number = sum;
            return true;
        }
    }
    *number = 0;
    return false;
}

/* Takes what buf_add_sized wrote. False, with `bytes` as it was, if it is cut short or its size is
 * not in the fewest bytes. */
static inline bool slice_take_sized(struct slice *from, struct slice *bytes) {
    struct slice rest = *from;
    uint64_t size = rest.size ? (unsigned char)rest.data[0] : 0x80;
    if (size < 0x80)
        rest = (struct slice){rest.data + 1, rest.size - 1};
    else if (!slice_take_varint(&rest, &size) || !rest.data[-1] ||
             from->size - rest.size >= sizeof size)
        return false;
    if (size > rest.size)
        return false;
    *bytes = (struct slice){rest.data, size};
    *from = (struct slice){rest.data + size, rest.size - size};
    return true;
}

/* Makes room for `more` bytes at `data + size`. */
static inline bool buf_reserve(struct buf *buf, size_t more) {
    return (!buf->failed && buf->data && buf->capacity - buf->size >= more) || buf_grow(buf, more);
}

static inline void buf_add(struct buf *buf, const void *data, size_t size) {
    if (size && buf_reserve(buf, size)) {
        memcpy(buf->data + buf->size, data, size);
        buf->size += size;
    }
}

static inline void buf_add_slice(struct buf *buf, struct slice slice) {
    buf_add(buf, slice.data, slice.size);
}

static inline void buf_add_text(struct buf *buf, const char *text) {
    buf_add(buf, text, strlen(text));
}

static inline void buf_add_byte(struct buf *buf, int byte) {
    if (buf_reserve(buf, 1))
        buf->data[buf->size++] = (char)byte;
}

static inline void buf_clear(struct buf *buf) {
    buf->size = 0;
    buf->failed = false;
}

/* Good until `buf` next changes. */
static inline struct slice buf_slice(const struct buf *buf) {
    return (struct slice){buf->data, buf->size};
}

static inline int buf_status(const struct buf *buf, struct error *err) {
    return buf->failed ? FAIL_NO_MEMORY(err) : OK;
}

/* New bytes are zeros. On failure `buf` is as it was, and is not marked as failed. */
static inline int buf_resize(struct buf *buf, size_t size, struct error *err) {
    if (size > buf->size) {
        if (!buf_reserve(buf, size - buf->size)) {
            buf->failed = false;
            return FAIL_NO_MEMORY(err);
        }
        memset(buf->data + buf->size, 0, size - buf->size);
    }
    buf->size = size;
    return OK;
}

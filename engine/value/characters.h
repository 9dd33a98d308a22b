/* The bytes of JSON strings. */
#pragma once

#include <endian.h>

#include "index/base/bytes.h"

static inline bool is_plain(unsigned char byte) {
    return byte >= 0x20 && byte < 0x7F && byte != '"' && byte != '\\';
}

/* How many bytes at the start of `text` are printable ASCII that needs no escape. */
static inline size_t plain_length(struct slice text) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t length = 0;
    for (; length + sizeof ones <= text.size; length += sizeof ones) {
        uint64_t word;
        memcpy(&word, text.data + length, sizeof word);
        word = le64toh(word);
        /* Each term sets the top bit of the bytes of one kind. Only such a byte passes on a carry,
         * so the first mark is exact. */
        uint64_t marks = word | (word + ones) | (word - 0x20 * ones) |
                         ((word ^ ('"' * ones)) - ones) | ((word ^ ('\\' * ones)) - ones);
        marks &= 0x80 * ones;
        if (marks)
            return length + (size_t)__builtin_ctzll(marks) / 8;
    }
    while (length < text.size && is_plain((unsigned char)text.data[length]))
        length++;
    return length;
}

/* The characters that have a short escape, and the letter of each. */
#define ESCAPED_CHARACTERS "\"\\\b\f\n\r\t/"
#define ESCAPE_LETTERS "\"\\bfnrt/"

/* The size of the UTF-8 character that `text` starts with, or 0 if no character starts so. It is
 * greater than `text.size` if the character is cut short. */
size_t utf8_size(struct slice text);
void utf8_add(struct buf *out, uint32_t code_point);

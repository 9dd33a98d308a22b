#include "engine/expr/token.h"

#include <strings.h>

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_word(char c) {
    return is_letter(c) || is_digit(c) || c == '_';
}

static bool is_wide_word(char c) {
    return is_word(c) || (unsigned char)c >= 0x80;
}

static bool is_continuation(char c) {
    return ((unsigned char)c & 0xC0) == 0x80;
}

static size_t skip(struct slice text, size_t offset, bool (*belongs)(char)) {
    while (offset < text.size && belongs(text.data[offset]))
        offset++;
    return offset;
}

/* 0 if the quote is never closed. */
static size_t quoted_size(struct slice text) {
    for (size_t i = 1; i < text.size; i++)
        if (text.data[i] == '`' && (++i == text.size || text.data[i] != '`'))
            return i;
    return 0;
}

static struct token front(enum token_kind kind, struct slice text, size_t size) {
    return (struct token){kind, {text.data, size}};
}

struct token token_at(struct slice text, size_t offset, bool literals) {
    text = slice_after(text, skip(text, offset, is_space));
    if (!text.size)
        return front(TOKEN_END, text, 0);
    char c = text.data[0];
    if (is_digit(c))
        return front(TOKEN_DIGITS, text, skip(text, 1, is_digit));
    if (literals ? is_wide_word(c) : is_letter(c))
        return front(TOKEN_WORD, text, skip(text, 1, literals ? is_wide_word : is_word));
    if (literals && c == '`' && quoted_size(text))
        return front(TOKEN_QUOTED, text, quoted_size(text));
    if (!literals && (c == '#' || c == ':') && text.size > 1 && is_word(text.data[1]))
        return front(c == '#' ? TOKEN_NAME_PLACEHOLDER : TOKEN_VALUE_PLACEHOLDER, text,
                     skip(text, 1, is_word));
    if (slice_starts(text, SLICE("<>")) || slice_starts(text, SLICE("<=")) ||
        slice_starts(text, SLICE(">=")))
        return front(TOKEN_SIGN, text, 2);
    return front(TOKEN_SIGN, text, skip(text, 1, is_continuation));
}

bool token_is(struct token token, const char *text) {
    return token.text.size == strlen(text) &&
           strncasecmp(token.text.data, text, token.text.size) == 0;
}

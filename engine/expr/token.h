/* The words and signs of an expression. Only the grammar includes this. */
#pragma once

#include "index/base/bytes.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_DIGITS,
    TOKEN_NAME_PLACEHOLDER,
    TOKEN_VALUE_PLACEHOLDER,
    TOKEN_QUOTED, /* `a name`, with its quotes; a quote inside is doubled */
    TOKEN_SIGN,   /* <>, <=, >= or any other single character */
};

struct token {
    enum token_kind kind;
    struct slice text;
};

/* The first token at or after `offset`. With `literals` there are quoted names and no
 * placeholders, and a word may start with _ and hold letters beyond ASCII. */
struct token token_at(struct slice text, size_t offset, bool literals);
/* Whether the token is that sign, or that word in any case. */
bool token_is(struct token token, const char *text);

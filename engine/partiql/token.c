/* Splits a statement into lexemes, and says where one is. */
#include <ctype.h>
#include <strings.h>

#include "engine/partiql/parser.h"

/* As names, these need double quotes. */
static const char *const keywords[] = {
    "all",    "and",   "as",    "asc",    "between", "by",      "delete",    "desc",
    "false",  "from",  "group", "having", "in",      "inner",   "insert",    "into",
    "is",     "join",  "like",  "limit",  "missing", "not",     "null",      "on",
    "or",     "order", "outer", "remove", "select",  "set",     "returning", "true",
    "update", "union", "value", "values", "where",   "distinct"};

static bool spells(struct slice text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

bool lexeme_is(const struct lexeme *lexeme, const char *text) {
    return (lexeme->kind == LEXEME_WORD || lexeme->kind == LEXEME_KEYWORD ||
            lexeme->kind == LEXEME_SIGN) &&
           spells(lexeme->text, text);
}

bool lexeme_is_name(const struct lexeme *lexeme) {
    return lexeme->kind == LEXEME_WORD || lexeme->kind == LEXEME_QUOTED;
}

bool sql_accept(struct sql_parser *parser, const char *text) {
    bool found = lexeme_is(parser->next, text);
    parser->next += found;
    return found;
}

int sql_expect(struct sql_parser *parser, const char *text) {
    return sql_accept(parser, text) ? OK : SQL_MALFORMED(parser, "Expected %s", text);
}

int sql_unexpected(struct sql_parser *parser) {
    static const char *const operators[] = {"and", "or", "is", "in", "like", "between", "=", "<>",
                                            "!=",  "<",  "<=", ">",  ">=",   "+",       "-"};
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (lexeme_is(parser->next, operators[i]))
            return SQL_MALFORMED(parser, "Unexpected operator");
    if (parser->next->kind != LEXEME_KEYWORD)
        return SQL_MALFORMED(parser, "Unexpected term");
    int status = SQL_MALFORMED(parser, "Unexpected keyword");
    error_hint(parser->err, "As a name, it is written \"%.*s\".", SLICE_ARG(parser->next->text));
    return status;
}

/* ---- Places ---- */

struct place {
    size_t line, column, length;
};

static struct place place_of(const struct sql_parser *parser, const struct lexeme *lexeme) {
    struct place place = {1, 1, 0};
    for (const char *at = parser->text.data; at < lexeme->source.data + lexeme->source.size; at++) {
        bool starts = ((unsigned char)*at & 0xC0) != 0x80;
        if (at >= lexeme->source.data)
            place.length += starts;
        else if (*at == '\n')
            place = (struct place){place.line + 1, 1, 0};
        else
            place.column += starts;
    }
    return place;
}

void sql_hint_place(const struct sql_parser *parser, const struct lexeme *at) {
    struct place place = place_of(parser, at);
    error_hint(parser->err, "At line %zu, column %zu.", place.line, place.column);
}

void sql_name_place(const struct sql_parser *parser, const struct lexeme *at) {
    struct place place = place_of(parser, at);
    struct error cause = *parser->err;
    error_set(parser->err, cause.status, "%s at %zu:%zu:%zu", cause.message, place.line,
              place.column, place.length);
}

/* ---- Scanning. A function that measures a lexeme gives 0 for a bad one. ---- */

static int byte_at(struct slice text, size_t position) {
    return position < text.size ? (unsigned char)text.data[position] : 0;
}

/* Stops at a comment that is never closed. */
static struct slice skip_blanks(struct slice rest) {
    for (;;) {
        const char *end =
            slice_starts(rest, SLICE("/*")) ? memmem(rest.data + 2, rest.size - 2, "*/", 2) : NULL;
        if (end)
            rest = slice_after(rest, (size_t)(end - rest.data) + 2);
        else if (slice_starts(rest, SLICE("--")))
            slice_take_until(&rest, '\n');
        else if (isspace(byte_at(rest, 0)))
            rest = slice_after(rest, 1);
        else
            return rest;
    }
}

/* A quote inside is written twice. */
static size_t scan_quoted(struct slice rest, struct buf *unquoted, struct slice *text) {
    *text = (struct slice){unquoted->data + unquoted->size, 0};
    for (size_t at = 1; at < rest.size; at++, text->size++) {
        if (rest.data[at] == rest.data[0] && byte_at(rest, ++at) != rest.data[0])
            return at;
        buf_add_byte(unquoted, rest.data[at]);
    }
    return 0;
}

static size_t skip_digits(struct slice text, size_t at) {
    while (isdigit(byte_at(text, at)))
        at++;
    return at;
}

static size_t scan_number(struct slice rest) {
    size_t point = skip_digits(rest, 0);
    size_t end = byte_at(rest, point) == '.' ? skip_digits(rest, point + 1) : point;
    if (tolower(byte_at(rest, end)) != 'e')
        return end;
    int sign = byte_at(rest, end + 1);
    size_t at = end + 1 + (sign == '+' || sign == '-');
    if (!isdigit(byte_at(rest, at)))
        return 0;
    /* DynamoDB keeps the exponent, and the digits after the point less that, in 32 bits. */
    int64_t exponent = sign == '-' && end > point ? (int64_t)(end - point - 1) : 0, digits = 0;
    for (; isdigit(byte_at(rest, at)) && digits <= INT32_MAX; at++)
        digits = digits * 10 + byte_at(rest, at) - '0';
    return exponent + digits > INT32_MAX ? 0 : at;
}

static bool is_word_byte(int byte) {
    return byte < 0x80 && (isalnum(byte) || byte == '_' || byte == '$');
}

static size_t scan_sign(struct slice rest) {
    static const char *const pairs[] = {"<<", ">>", "<=", ">=", "<>", "!=", "||"};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (slice_starts(rest, slice_of(pairs[i])))
            return 2;
    return rest.data[0] && strchr("()[]{},.:;?*/%+-=<>", rest.data[0]) &&
           !slice_starts(rest, SLICE("/*"));
}

static struct lexeme scan_lexeme(struct slice rest, struct buf *unquoted) {
    struct lexeme lexeme = {LEXEME_SIGN, {rest.data, 0}, {0}};
    size_t *size = &lexeme.source.size;
    int first = byte_at(rest, 0);
    if (first == '\'' || first == '"') {
        lexeme.kind = first == '"' ? LEXEME_QUOTED : LEXEME_STRING;
        *size = scan_quoted(rest, unquoted, &lexeme.text);
        return lexeme;
    }
    if (!rest.size) {
        lexeme.kind = LEXEME_END;
    } else if (isdigit(first) || (first == '.' && isdigit(byte_at(rest, 1)))) {
        lexeme.kind = LEXEME_NUMBER;
        *size = scan_number(rest);
    } else if (is_word_byte(first)) {
        lexeme.kind = LEXEME_WORD;
        while (is_word_byte(byte_at(rest, *size)))
            ++*size;
        for (size_t i = 0; i < COUNT_OF(keywords); i++)
            if (spells(lexeme.source, keywords[i]))
                lexeme.kind = LEXEME_KEYWORD;
    } else {
        *size = scan_sign(rest);
    }
    lexeme.text = lexeme.source;
    return lexeme;
}

static int refuse_lexeme(struct sql_parser *parser, const struct lexeme *lexeme) {
    int status = SQL_REFUSE(parser, lexeme, "Statement wasn't well formed, can't be processed: ");
    error_hint(parser->err, "%s",
               lexeme->kind == LEXEME_NUMBER ? "The exponent is missing or too large."
               : lexeme->kind != LEXEME_SIGN ? "The quote is never closed."
               : lexeme->source.data[0] == '/'
                   ? "The comment is never closed."
                   : "This character may stand only in a 'string' or a \"name\".");
    return status;
}

int sql_scan(struct sql_parser *parser) {
    /* Lexemes point into it, so it must never move. */
    if (!buf_reserve(&parser->unquoted, parser->text.size + 1))
        return FAIL_NO_MEMORY(parser->err);
    struct slice rest = parser->text;
    struct lexeme lexeme;
    do {
        rest = skip_blanks(rest);
        lexeme = scan_lexeme(rest, &parser->unquoted);
        if (lexeme.kind != LEXEME_END && !lexeme.source.size)
            return refuse_lexeme(parser, &lexeme);
        buf_add(&parser->lexemes, &lexeme, sizeof lexeme);
        rest = slice_after(rest, lexeme.source.size);
    } while (lexeme.kind != LEXEME_END);
    parser->next = (const struct lexeme *)parser->lexemes.data;
    return buf_status(&parser->lexemes, parser->err);
}

void sql_parser_free(struct sql_parser *parser) {
    buf_free(&parser->lexemes);
    buf_free(&parser->unquoted);
}

#include "engine/value/number.h"

#include <ctype.h>

enum { DIGIT_LIMIT = 38, LOWEST_POWER = -130, HIGHEST_POWER = 125 };
/* One place for each power of ten that a digit can have, and one for a carry. */
enum { LOWEST_PLACE = LOWEST_POWER - DIGIT_LIMIT + 1, PLACES = HIGHEST_POWER - LOWEST_PLACE + 2 };

/* Zero has no digits. Otherwise neither the first nor the last is 0. */
struct decimal {
    bool negative;
    int64_t power; /* of the first digit */
    int64_t count; /* may pass DIGIT_LIMIT, and then not all are kept */
    unsigned char digits[DIGIT_LIMIT];
};

static bool take_sign(struct slice *text) {
    if (!text->size || (text->data[0] != '-' && text->data[0] != '+'))
        return false;
    bool negative = text->data[0] == '-';
    *text = slice_after(*text, 1);
    return negative;
}

static bool take_mantissa(struct slice *text, struct decimal *number) {
    bool any = false;
    bool fraction = false;
    int64_t seen = 0;
    for (; text->size; *text = slice_after(*text, 1)) {
        char byte = text->data[0];
        if (byte == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)byte))
            break;
        any = true;
        if (!seen && byte == '0') {
            number->power -= fraction;
            continue;
        }
        number->power += !fraction;
        if (seen < DIGIT_LIMIT)
            number->digits[seen] = (unsigned char)(byte - '0');
        seen++;
        if (byte != '0')
            number->count = seen;
    }
    return any;
}

static bool read_exponent(struct slice text, struct decimal *number) {
    bool negative = take_sign(&text);
    int64_t exponent = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit((unsigned char)text.data[i]))
            return false;
        if (exponent < INT64_MAX / 100)
            exponent = 10 * exponent + (text.data[i] - '0');
    }
    number->power += negative ? -exponent : exponent;
    return text.size > 0;
}

static bool decimal_read(struct slice text, struct decimal *number) {
    *number = (struct decimal){.negative = take_sign(&text), .power = -1};
    if (!take_mantissa(&text, number))
        return false;
    if (!text.size)
        return true;
    return (text.data[0] | 0x20) == 'e' && read_exponent(slice_after(text, 1), number);
}

static struct decimal decimal_of(struct slice canonical) {
    struct decimal number;
    decimal_read(canonical, &number);
    return number;
}

static int digit_at(const struct decimal *number, int64_t power) {
    int64_t index = number->power - power;
    return index >= 0 && index < number->count && index < DIGIT_LIMIT ? number->digits[index] : 0;
}

static int64_t last_power(const struct decimal *number) {
    return number->power - number->count + 1;
}

/* Room for a sign, "0." and a digit in each of the places below 1. */
struct spelling {
    char text[3 - LOWEST_PLACE];
    size_t size;
};

static int decimal_spell(struct spelling *out, const struct decimal *number, struct error *err) {
    out->size = 0;
    if (!number->count) {
        out->text[out->size++] = '0';
        return OK;
    }
    if (number->power > HIGHEST_POWER)
        return FAIL(err, ERR_VALIDATION,
                    "Number overflow. Attempting to store a number with magnitude larger than "
                    "supported range");
    if (number->power < LOWEST_POWER)
        return FAIL(err, ERR_VALIDATION,
                    "Number underflow. Attempting to store a number with magnitude smaller than "
                    "supported range");
    if (number->count > DIGIT_LIMIT)
        return FAIL(err, ERR_VALIDATION,
                    "Attempting to store more than 38 significant digits in a Number");
    if (number->negative)
        out->text[out->size++] = '-';
    int64_t last = last_power(number) < 0 ? last_power(number) : 0;
    for (int64_t power = number->power > 0 ? number->power : 0; power >= last; power--) {
        if (power == -1)
            out->text[out->size++] = '.';
        out->text[out->size++] = (char)('0' + digit_at(number, power));
    }
    return OK;
}

static int decimal_write(struct buf *out, const struct decimal *number, struct error *err) {
    struct spelling spelling;
    TRY(decimal_spell(&spelling, number, err));
    buf_add(out, spelling.text, spelling.size);
    return buf_status(out, err);
}

bool number_well_formed(struct slice text) {
    struct decimal number;
    struct spelling spelling;
    struct error ignored;
    return decimal_read(text, &number) && decimal_spell(&spelling, &number, &ignored) == OK &&
           slice_equal(text, (struct slice){spelling.text, spelling.size});
}

int number_parse(struct buf *out, struct slice text, struct error *err) {
    struct decimal number;
    if (decimal_read(text, &number))
        return decimal_write(out, &number, err);
    return FAIL(err, ERR_VALIDATION, "The parameter cannot be converted to a numeric value%s%.*s",
                text.size ? ": " : "", SLICE_ARG(text));
}

static size_t whole_length(struct slice number) {
    size_t length = 0;
    while (length < number.size && number.data[length] != '.')
        length++;
    return length;
}

static int compare_magnitudes(struct slice a, struct slice b) {
    size_t a_length = whole_length(a);
    size_t b_length = whole_length(b);
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return slice_compare(a, b);
}

int number_compare(struct slice a, struct slice b) {
    bool a_negative = take_sign(&a);
    if (a_negative != take_sign(&b))
        return a_negative ? -1 : 1;
    return a_negative ? compare_magnitudes(b, a) : compare_magnitudes(a, b);
}

/* Appends `large` plus `small`, whose magnitude is no greater. */
static int add_decimals(struct buf *out, struct decimal large, struct decimal small,
                        struct error *err) {
    int sign = large.negative == small.negative ? 1 : -1;
    int64_t low = last_power(&large) < last_power(&small) ? last_power(&large) : last_power(&small);
    unsigned char places[PLACES];
    struct decimal sum = {.negative = large.negative};
    int64_t lowest = INT64_MAX;
    int carry = 0;
    for (int64_t power = low; power <= large.power + 1; power++) {
        int digit = digit_at(&large, power) + sign * digit_at(&small, power) + carry;
        carry = (digit > 9) - (digit < 0);
        digit -= 10 * carry;
        places[power - LOWEST_PLACE] = (unsigned char)digit;
        if (digit) {
            lowest = power < lowest ? power : lowest;
            sum.power = power;
            sum.count = power - lowest + 1;
        }
    }
    for (int64_t i = 0; i < sum.count && i < DIGIT_LIMIT; i++)
        sum.digits[i] = places[sum.power - i - LOWEST_PLACE];
    return decimal_write(out, &sum, err);
}

static int add_signed(struct buf *out, struct slice a, struct slice b, bool negate,
                      struct error *err) {
    struct decimal first = decimal_of(a);
    struct decimal second = decimal_of(b);
    second.negative ^= negate;
    take_sign(&a);
    take_sign(&b);
    return compare_magnitudes(a, b) >= 0 ? add_decimals(out, first, second, err)
                                         : add_decimals(out, second, first, err);
}

int number_add(struct buf *out, struct slice a, struct slice b, struct error *err) {
    return add_signed(out, a, b, false, err);
}

int number_subtract(struct buf *out, struct slice a, struct slice b, struct error *err) {
    return add_signed(out, a, b, true, err);
}

int64_t number_floor(struct slice number) {
    int sign = take_sign(&number) ? -1 : 1;
    size_t length = whole_length(number);
    int64_t whole = 0;
    for (size_t i = 0; i < length; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, sign * (number.data[i] - '0'), &whole))
            return sign < 0 ? INT64_MIN : INT64_MAX;
    return whole - (sign < 0 && length < number.size && whole > INT64_MIN);
}

/* DynamoDB keeps a byte of exponent, a byte for each pair of digits counted from the point, and
 * one more for a minus sign. */
size_t number_size(struct slice number) {
    struct decimal decimal = decimal_of(number);
    if (!decimal.count)
        return 1;
    const int64_t even_offset = 2 * (int64_t)PLACES;
    int64_t pairs = (decimal.power + even_offset) / 2 - (last_power(&decimal) + even_offset) / 2;
    return (size_t)pairs + 2 + decimal.negative;
}

/*   negative   1  ~power  ~pair...  ~0
 *   zero       2
 *   positive   3   power   pair...   0      power counts from LOWEST_POWER; a pair is 1 to 100 */
void number_add_sortable(struct buf *out, struct slice number) {
    struct decimal decimal = decimal_of(number);
    if (!decimal.count) {
        buf_add_byte(out, 2);
        return;
    }
    int flip = decimal.negative ? 0xFF : 0;
    buf_add_byte(out, decimal.negative ? 1 : 3);
    buf_add_byte(out, (int)(decimal.power - LOWEST_POWER) ^ flip);
    for (int64_t power = decimal.power; power >= last_power(&decimal); power -= 2)
        buf_add_byte(out,
                     (1 + 10 * digit_at(&decimal, power) + digit_at(&decimal, power - 1)) ^ flip);
    buf_add_byte(out, flip);
}

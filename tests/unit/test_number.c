/* Exact decimals. */
#include "tests/unit/round_trip.h"
#include "tests/unit/scratch.h"

#define NINES "99999999999999999999999999999999999999"

/* `expected` is the number or, after "!", some words of the error. */
static void check_result(int status, struct buf *out, const struct error *err,
                         const char *expected) {
    if (expected[0] == '!')
        CHECK(status == ERR_VALIDATION && strstr(err->message, expected + 1));
    else
        CHECK(status == OK && strcmp(buf_text(out), expected) == 0);
    buf_clear(out);
}

static void test_every_spelling_has_one_canonical_form(void) {
    static const char *const cases[][2] = {
        {"007", "7"},
        {"+1.50", "1.5"},
        {"-0.0e9", "0"},
        {".5", "0.5"},
        {"5.", "5"},
        {"1.5E2", "150"},
        {"-12e-4", "-0.0012"},
        {"0e99999999999999999999999", "0"},
        {NINES "00", NINES "00"},
        {NINES "1", "!38 significant digits"},
        {"1e126", "!overflow"},
        {"1e99999999999999999999999", "!overflow"},
        {"9e-131", "!underflow"},
        {"", "!cannot be converted"},
        {".", "!cannot be converted"},
        {"1e", "!cannot be converted"},
        {"1.2.3", "!cannot be converted"},
        {" 1", "!cannot be converted"},
        {"NaN", "!numeric value: NaN"},
    };
    struct error err;
    AUTO_BUF out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_result(number_parse(&out, slice_of(cases[i][0]), &err), &out, &err, cases[i][1]);
}

static void test_the_longest_number_is_written_in_full(void) {
    struct error err;
    AUTO_BUF out = {0};
    CHECK_OK(number_parse(&out, SLICE("-" NINES "e-167"), &err));
    CHECK(out.size == 170 && slice_ends(buf_slice(&out), SLICE("0" NINES)));
    CHECK(number_well_formed(buf_slice(&out)));
}

static void test_sums_are_exact_or_refused(void) {
    static const char *const cases[][3] = {
        {"0.1", "0.2", "0.3"},
        {"1", "-1", "0"},
        {"0", "-0.001", "-0.001"},
        {"-100", "0.01", "-99.99"},
        {NINES, "1", "100000000000000000000000000000000000000"},
        {NINES, "0.1", "!38 significant digits"},
    };
    struct error err;
    AUTO_BUF out = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_result(number_add(&out, slice_of(cases[i][0]), slice_of(cases[i][1]), &err), &out,
                     &err, cases[i][2]);
    AUTO_BUF large = {0};
    CHECK_OK(number_parse(&large, SLICE("9e125"), &err));
    check_result(number_add(&out, buf_slice(&large), buf_slice(&large), &err), &out, &err,
                 "!overflow");
}

static void test_floor_rounds_down_and_clamps(void) {
    CHECK(number_floor(SLICE("1.9")) == 1 && number_floor(SLICE("-0.1")) == -1);
    CHECK(number_floor(SLICE("-2")) == -2 && number_floor(SLICE(NINES)) == INT64_MAX);
    CHECK(number_floor(SLICE("-9223372036854775808.5")) == INT64_MIN);
}

static void test_size_counts_pairs_of_digits_from_the_point(void) {
    CHECK(number_size(SLICE("0")) == 1 && number_size(SLICE("99")) == 2);
    CHECK(number_size(SLICE("1.5")) == 3 && number_size(SLICE("1000000")) == 2);
    CHECK(number_size(SLICE("0.05")) == 2 && number_size(SLICE("-" NINES)) == 21);
}

static void add_random_number(struct buf *out, unsigned *seed) {
    struct error err;
    AUTO_BUF text = {0};
    do {
        buf_clear(&text);
        buf_add_text(&text, rand_r(seed) % 2 ? "-" : "");
        for (int digits = 1 + rand_r(seed) % (rand_r(seed) % 2 ? 3 : 38); digits--;)
            buf_add_byte(&text, "00199"[rand_r(seed) % 5]);
        buf_printf(&text, "e%d",
                   rand_r(seed) % 2 ? rand_r(seed) % 5 - 3 : rand_r(seed) % 300 - 170);
    } while (number_parse(out, buf_slice(&text), &err));
}

static void test_order_and_arithmetic_agree_on_random_numbers(void) {
    unsigned seed = (unsigned)setting("DDBFS_SEED");
    for (long round = (long)(50000 * setting("DDBFS_SOAK")); round--;) {
        AUTO_BUF a = {0};
        AUTO_BUF b = {0};
        add_random_number(&a, &seed);
        add_random_number(&b, &seed);
        check_numbers_agree(buf_slice(&a), buf_slice(&b));
        double x = strtod(buf_text(&a), NULL);
        double y = strtod(buf_text(&b), NULL);
        CHECK(x == y || (x < y) == (number_compare(buf_slice(&a), buf_slice(&b)) < 0));
    }
}

int main(void) {
    test_every_spelling_has_one_canonical_form();
    test_the_longest_number_is_written_in_full();
    test_sums_are_exact_or_refused();
    test_floor_rounds_down_and_clamps();
    test_size_counts_pairs_of_digits_from_the_point();
    test_order_and_arithmetic_agree_on_random_numbers();
    return 0;
}

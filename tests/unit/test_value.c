/* Values, and their plain and typed JSON. */
#include "engine/value/encoding.h"
#include "tests/unit/round_trip.h"
#include "tests/unit/scratch.h"

static struct value parse(struct buf *storage, const char *text) {
    struct error err;
    struct value value;
    CHECK_OK(text_parse(slice_of(text), (struct text_rules){0}, storage, &value, NULL, &err));
    return value;
}

static void check_line(struct value value, const char *expected) {
    AUTO_BUF text = {0};
    text_add_line(&text, value, (struct key_names){0});
    check_that(strcmp(buf_text(&text), expected) == 0, __FILE__, __LINE__, buf_text(&text));
}

static void test_text_is_read_into_canonical_form(void) {
    static const char *const cases[][2] = {
        {"\xEF\xBB\xBF {\"b\" :\t1.0,\r\n\"a\": [-0, 1e2]} ", "{\"a\":[0,100],\"b\":1}"},
        {"\"\\u00e9\\ud83d\\ude00\\/\\u0000\\u007f\\t\"", "\"é😀/\\u0000\\u007f\\t\""},
        {"{\"$N\":\"19.990\"}", "19.99"},
        {"{\"$NS\":[10,\"9\",{\"$N\":\"-1\"}]}", "{\"$NS\":[-1,9,10]}"},
        {"{\"$M\":{\"a\":1}}", "{\"a\":1}"},
        {"{\"$M\":{\"$B\":\"?\"}}", "{\"$M\":{\"$B\":\"?\"}}"},
        {"{\"$M\":{\"$N\":\"1\"},\"z\":0}", "{\"$M\":1,\"z\":0}"},
        {"{\"$M\":{\"$M\":{\"$N\":\"1\"}}}", "{\"$M\":{\"$M\":1}}"},
        {"{\"$S\":\"no tag\"}", "{\"$S\":\"no tag\"}"},
    };
    AUTO_BUF storage = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_line(parse(&storage, cases[i][0]), cases[i][1]);
}

static void check_refused(const char *text, int status, const char *words) {
    struct error err;
    AUTO_BUF storage = {0};
    struct value value;
    CHECK(text_parse(slice_of(text), ITEM_RULES, &storage, &value, NULL, &err) == status);
    check_that(strstr(err.message, words) || strstr(err.hint, words), __FILE__, __LINE__,
               err.message);
}

static void test_bad_text_is_refused_with_its_place_and_cause(void) {
    static const char *const cases[][2] = {
        {"", "stops short"},
        {"[]", "line 1, column 1: expected a JSON object"},
        {"{\n \"é\": tru }", "line 2, column 10: expected true"},
        {"{\"a\":1,}", "no comma after"},
        {"{'a':1}", "double quotes"},
        {"{\"a\":007}", "cannot start with 0"},
        {"{\"a\":1.}", "digit is missing"},
        {"{\"a\":1e999}", "overflow"},
        {"{\"a\":1,\"b\":2,\"a\":3}", "duplicate attribute \"a\""},
        {"{\"a\":\"\\ud83d\"}", "surrogate"},
        {"{\"a\":\"\xC0\xAF\"}", "not UTF-8"},
        {"{\"a\":\"\xED\xA0\x80\"}", "not UTF-8"},
        {"{\"a\":\"C:\\x\"}", "unknown escape"},
        {"{\"a\":\"x\n", "line ends inside a string"},
        {"\xFF\xFE{", "UTF-16"},
        {"{} {}", "column 4: expected nothing"},
        {"{\"a\":{\"$B\":\"YQ\"}}", "base64"},
        {"{\"a\":{\"$SS\":[]}}", "may not be empty"},
        {"{\"a\":{\"$SS\":[1]}}", "The attribute is \"a\""},
        {"{\"a\":{\"$NS\":[1,1.0]}}", "[1, 1] contains duplicates"},
        {"{\"$B\":\"YQ==\"}", "wrap it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check_refused(cases[i][0], ERR_VALIDATION, cases[i][1]);
        check_pieces_agree(slice_of(cases[i][0]), 1);
    }
}

static const char *repeated(struct buf *out, const char *before, size_t count, const char *middle,
                            const char *after) {
    buf_clear(out);
    buf_add_text(out, "{\"a\":");
    for (size_t i = 0; i < count; i++)
        buf_add_text(out, before);
    buf_add_text(out, middle);
    for (size_t i = 0; i < count; i++)
        buf_add_text(out, after);
    buf_add_text(out, "}");
    return buf_text(out);
}

static void test_depth_counts_values_and_not_tags(void) {
    static const char *const levels[][2] = {
        {"[", "]"}, {"{\"a\":", "}"}, {"{\"$M\":{\"$B\":", "}}"}};
    AUTO_BUF text = {0};
    AUTO_BUF storage = {0};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        repeated(&text, levels[i][0], 31, "{\"$NS\":[{\"$N\":\"1\"}]}", levels[i][1]);
        struct value item = parse(&storage, buf_text(&text));
        CHECK(value_depth(item) == ITEM_DEPTH_LIMIT);
        check_item_round_trips(item);
        check_refused(repeated(&text, levels[i][0], 32, "1", levels[i][1]), ERR_VALIDATION,
                      "Nesting");
        check_refused(repeated(&text, levels[i][0], 9999, "1", ""), ERR_VALIDATION, "Nesting");
    }
}

static void test_huge_text_is_refused(void) {
    AUTO_BUF text = {0};
    check_refused(repeated(&text, "        ", ITEM_TEXT_LIMIT / 8, "1", ""), ERR_TOO_LARGE,
                  "32 MiB");
    repeated(&text, "", 0, "[", "");
    text.size--;
    for (int i = 0; i < 3 * ITEM_SIZE_LIMIT; i++)
        buf_add_text(&text, "0,");
    check_refused(buf_text(&text), ERR_TOO_LARGE, "Item size");
}

static void test_a_literal_is_read_off_the_front(void) {
    struct error err;
    AUTO_BUF storage = {0};
    struct value value;
    size_t used;
    CHECK_OK(text_parse(SLICE("1.50) AND"), (struct text_rules){0}, &storage, &value, &used, &err));
    CHECK(used == 4 && slice_equal(value.body, SLICE("1.5")));
    CHECK_OK(text_parse(SLICE("{\"$N\":1e999} x"), (struct text_rules){.literal = true}, &storage,
                        &value, &used, &err));
    CHECK(used == 12 && slice_equal(map_get(value, SLICE("$N")).body, SLICE("1e999")));
}

static void test_a_file_is_laid_out_as_jq_does_with_its_keys_first(void) {
    AUTO_BUF storage = {0};
    AUTO_BUF text = {0};
    struct value item = parse(&storage, "{\"a\":[[],{},{\"$SS\":[\"s\"]}],\"y\":null,\"z\":true}");
    text_add_file(&text, item, (struct key_names){SLICE("z"), SLICE("y")});
    CHECK_TEXT(buf_slice(&text),
               "{\n  \"z\": true,\n  \"y\": null,\n  \"a\": [\n    [],\n    {},\n"
               "    {\n      \"$SS\": [\n        \"s\"\n      ]\n    }\n  ]\n}\n");
    CHECK(item_size(item) == (1 + 3 + 4 + 4 + 2) + 2 + 2);
    buf_clear(&text);
    text_add_string(&text, SLICE("a\xFF\xE2\x82"));
    CHECK_TEXT(buf_slice(&text), "\"a\uFFFD\uFFFD\uFFFD\"");
}

static void test_containers_combine_in_order(void) {
    AUTO_BUF first = {0};
    AUTO_BUF second = {0};
    AUTO_BUF out = {0};
    struct value a = parse(&first, "{\"$NS\":[2,10,30]}");
    struct value b = parse(&second, "{\"$NS\":[-1,10,9]}");
    set_union(&out, a, b);
    check_line(value_in(VALUE_NS, &out), "{\"$NS\":[-1,2,9,10,30]}");
    buf_clear(&out);
    set_difference(&out, a, b);
    check_line(value_in(VALUE_NS, &out), "{\"$NS\":[2,30]}");

    a = parse(&first, "{\"b\":1,\"d\":2}");
    b = parse(&second, "{\"a\":3,\"d\":4}");
    buf_clear(&out);
    map_overlay(&out, a, b);
    check_line(value_in(VALUE_M, &out), "{\"a\":3,\"b\":1,\"d\":4}");
    buf_clear(&out);
    map_with(&out, a, SLICE("c"), map_get(b, SLICE("a")));
    check_line(value_in(VALUE_M, &out), "{\"b\":1,\"c\":3,\"d\":2}");
    buf_clear(&out);
    map_with(&out, a, SLICE("b"), NO_VALUE);
    check_line(value_in(VALUE_M, &out), "{\"d\":2}");
}

static void test_typed_json_gets_dynamodbs_refusals(void) {
    static const struct {
        const char *text;
        int status;
        const char *words;
    } cases[] = {
        {"{}", ERR_VALIDATION, "AttributeValue is empty"},
        {"{\"S\":\"a\",\"N\":\"1\"}", ERR_VALIDATION, "more than one datatypes"},
        {"{\"NULL\":false}", ERR_VALIDATION, "must have the value of true"},
        {"{\"NS\":[]}", ERR_VALIDATION, "An number set  may not be empty"},
        {"{\"SS\":[\"a\",\"a\"]}", ERR_VALIDATION, "Input collection [a, a] contains duplicates."},
        {"{\"N\":1}", ERR_SERIALIZATION, "NUMBER_VALUE cannot be converted to String"},
        {"{\"L\":{}}", ERR_SERIALIZATION, "not expected"},
        {"{\"B\":\"?\"}", ERR_SERIALIZATION, "Base64"},
    };
    struct error err;
    AUTO_BUF storage = {0};
    struct value value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_JSON *json = json_loads(cases[i].text, 0, NULL);
        CHECK(typed_read_value(json, &storage, &value, &err) == cases[i].status);
        check_that(strstr(err.message, cases[i].words), __FILE__, __LINE__, err.message);
    }
}

static unsigned seed;

static unsigned below(unsigned limit) {
    return (unsigned)rand_r(&seed) % limit;
}

static void add_random_text(struct buf *out) {
    static const char *const parts[] = {"a",   "b",  "$M",   "$B",
                                        "$NS", "\"", "\\",   "\n",
                                        "é",   "😀", "\x7F", "plain text, longer than a word"};
    for (unsigned count = below(4) ? 1 : below(12); count--;)
        buf_add_text(out, parts[below(COUNT_OF(parts))]);
}

static void add_random_body(struct buf *out, enum value_type type, unsigned levels);

static void add_random_members(struct buf *out, enum value_type type, unsigned levels) {
    struct error err;
    do {
        buf_clear(out);
        for (unsigned count = below(4); count--;) {
            AUTO_BUF name = {0};
            AUTO_BUF body = {0};
            enum value_type member_type = type >= VALUE_SS
                                              ? type - VALUE_SS + VALUE_S
                                              : 1 + below(levels ? VALUE_BS : VALUE_NULL);
            add_random_body(&body, member_type, levels - 1);
            add_random_text(&name);
            if (type == VALUE_M)
                map_add(out, buf_slice(&name), value_in(member_type, &body));
            else
                list_add(out, value_in(member_type, &body));
        }
    } while (value_seal(out, type, &err));
}

static void add_random_body(struct buf *out, enum value_type type, unsigned levels) {
    if (type == VALUE_S)
        add_random_text(out);
    else if (type == VALUE_N)
        buf_printf(out, "%d.5", (int)below(200) - 100);
    else if (type == VALUE_BOOL)
        buf_add_byte(out, (int)below(2));
    else if (type >= VALUE_L)
        add_random_members(out, type, levels);
    for (unsigned count = below(4); type == VALUE_B && count--;)
        buf_add_byte(out, "\0\1\xFF"[below(3)]);
}

static void test_random_items_survive_every_form(void) {
    for (long round = (long)(5000 * setting("DDBFS_SOAK")); round--;) {
        AUTO_BUF body = {0};
        AUTO_BUF text = {0};
        add_random_body(&body, VALUE_M, 5);
        check_item_round_trips(value_in(VALUE_M, &body));
        text_add_file(&text, value_in(VALUE_M, &body), (struct key_names){0});
        check_pieces_agree(buf_slice(&text), 1 + below(9));
        text.data[below(text.size)] = (char)below(256);
        check_pieces_agree(buf_slice(&text), 1 + below(9));
    }
}

static void test_sortable_bytes_keep_order_and_prefixes(void) {
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF a = {0};
        AUTO_BUF b = {0};
        AUTO_BUF whole = {0};
        AUTO_BUF prefix = {0};
        add_random_body(&a, VALUE_B, 0);
        add_random_body(&b, VALUE_B, 0);
        check_sortable_agrees(value_in(VALUE_B, &a), value_in(VALUE_B, &b));
        value_add_sortable(&whole, value_in(VALUE_B, &a));
        value_add_sortable_prefix(&prefix, buf_slice(&b));
        CHECK(slice_starts(buf_slice(&whole), buf_slice(&prefix)) ==
              slice_starts(buf_slice(&a), buf_slice(&b)));
    }
}

static void test_damaged_bytes_are_not_well_formed(void) {
    CHECK(!value_well_formed((struct value){VALUE_N, SLICE("1.0")}));
    CHECK(!value_well_formed((struct value){VALUE_L, SLICE("\1\5ab")}));
    CHECK(!value_well_formed((struct value){VALUE_SS, SLICE("\1\1b\1\1a")}));
    CHECK(!value_well_formed((struct value){VALUE_L, SLICE("\1\201\0a")}));
    CHECK(!value_well_formed((struct value){VALUE_SS, SLICE("\3\1b")}));
    CHECK(!value_well_formed((struct value){VALUE_M, SLICE("\1a\77\0")}));
}

static void test_every_byte_is_judged_in_every_place(void) {
    char text[40];
    for (size_t size = 1; size <= sizeof text; size++)
        for (size_t at = 0; at < size; at++)
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                memset(text, at % 2 ? ' ' : '~', sizeof text);
                text[at] = (char)byte;
                CHECK(plain_length((struct slice){text, size}) ==
                      (is_plain((unsigned char)byte) ? size : at));
            }
}

int main(void) {
    seed = (unsigned)setting("DDBFS_SEED");
    test_text_is_read_into_canonical_form();
    test_bad_text_is_refused_with_its_place_and_cause();
    test_depth_counts_values_and_not_tags();
    test_huge_text_is_refused();
    test_a_literal_is_read_off_the_front();
    test_a_file_is_laid_out_as_jq_does_with_its_keys_first();
    test_containers_combine_in_order();
    test_typed_json_gets_dynamodbs_refusals();
    test_random_items_survive_every_form();
    test_sortable_bytes_keep_order_and_prefixes();
    test_damaged_bytes_are_not_well_formed();
    test_every_byte_is_judged_in_every_place();
    return 0;
}

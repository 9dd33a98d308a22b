/* Item files, and stored bytes of unknown origin. */
#include "tests/unit/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct slice input = {(const char *)data, size};
    check_pieces_agree(input, 1 + size % 7);
    struct error err;
    AUTO_BUF storage = {0};
    struct value item;
    if (text_parse(input, ITEM_RULES, &storage, &item, NULL, &err) == OK)
        check_item_round_trips(item);
    struct value stored = {VALUE_M, input};
    if (value_well_formed(stored) && value_depth(stored) <= ITEM_DEPTH_LIMIT)
        check_item_round_trips(stored);
    return 0;
}

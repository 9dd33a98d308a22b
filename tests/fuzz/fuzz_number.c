/* Two numbers, with a space between them. */
#include "tests/unit/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *space = size ? memchr(data, ' ', size) : NULL;
    if (!space)
        return 0;
    struct slice input = {(const char *)data, size};
    struct slice first = {input.data, (size_t)(space - data)};
    struct error err;
    AUTO_BUF a = {0};
    AUTO_BUF b = {0};
    if (number_parse(&a, first, &err) == OK &&
        number_parse(&b, slice_after(input, first.size + 1), &err) == OK)
        check_numbers_agree(buf_slice(&a), buf_slice(&b));
    return 0;
}

/* Resource names: arn:PARTITION:dynamodb:REGION:ACCOUNT:table/NAME[/stream/LABEL]. */
#pragma once

#include "index/base/bytes.h"

#define ARN_ACCOUNT "123456789012"

struct arn {
    struct slice account, table;
    struct slice rest; /* what follows the table's name: "", "/index/NAME" or "/stream/LABEL" */
};

/* `arn` points into `text`. False if that is no ARN of a table or of a part of one. */
bool arn_parse(struct slice text, struct arn *arn);
/* The name in a table's ARN; any other text as it is. */
struct slice arn_table_name(struct slice text);

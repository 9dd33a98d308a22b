/* The two ways to print items to standard output: as `ddbfs show` does, and as `ddbfs export`. */
#pragma once

#include "tools/client/scan.h"
#include "tools/command/command.h"

#define SHOW_LIMIT_FLAG                                                                            \
    {"limit", 'n', "COUNT", "how many items to show (default 100 on a terminal, else all)"}

int show_read_limit(const struct arguments *arguments, uint64_t *limit, struct error *err);
/* What is left out is told on standard error, so that a pipe gets only rows. `remedy` is for
 * columns that find no room. */
int show_scan(struct scan *scan, uint64_t limit, const char *remedy, struct error *err);

#define EXPORT_FORMATS "jsonl|json|dynamodb|csv"

struct export_format;

/* `name` is NULL for the default. */
int export_read_format(const char *name, const struct export_format **format, struct error *err);
int export_scan(struct scan *scan, const struct export_format *format, struct error *err);

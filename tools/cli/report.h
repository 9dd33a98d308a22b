/* Messages for people. report_usage and report_error, in command.h, are made of these. */
#pragma once

#include <stdio.h>

#include "index/base/error.h"

/* Writes `text` with its control characters escaped, so that it cannot drive a terminal. */
void print_plain(FILE *out, const char *text);
/* The message on one line and the hint, if there is one, on the next. */
void print_error(FILE *out, const struct error *err);

/* Running another program for its output. */
#pragma once

#include "index/base/task.h"

/* Runs a shell command with no input, in `directory` if that still exists, and appends what it
 * prints. Fails unless it exits with 0 within 20 seconds and 1 MiB. Its standard error is
 * discarded, as it may hold secrets. May wait. */
int process_output(struct slice command, const char *directory, struct buf *output,
                   struct error *err);

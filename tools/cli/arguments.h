/* Turns a command's words into `struct arguments`. */
#pragma once

#include <stdint.h>

#include "tools/cli/command.h"

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct arguments {
    const struct command *command;
    struct given_flag *flags;
    const char **operands;
    int flag_count, operand_count;
};

/* Every command takes it. */
extern const struct flag help_flag;

/* Parses `words`, of which the first is the command's name, then runs the command or shows its
 * help. Returns the exit status. */
int command_run(const struct command *command, int count, char **words);

/* NULL if the command has no flag of that name. */
const struct flag *flag_find(const struct command *command, const char *name);

/* Reads `text` as a whole number from `least` to `most`. `name` is its flag, for the message. */
int parse_count(const char *name, const char *text, uint64_t least, uint64_t most, uint64_t *count,
                struct error *err);

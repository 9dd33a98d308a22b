/* What the program says about itself, all of it made from the table of commands. */
#pragma once

#include <stdio.h>

#include "tools/cli/command.h"

/* Ends with NULL. */
extern const struct command *const commands[];
extern const struct command help_command;

/* NULL if there is none. */
const struct command *command_find(const char *name);
/* Says that `name` is no command, and which one it may mean. Returns the exit status. */
int report_unknown_command(const char *name);

void help_print_overview(FILE *out);
void help_print_usage(FILE *out, const struct command *command);
void help_print_command(const struct command *command);

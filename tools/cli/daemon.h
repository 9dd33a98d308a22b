/* The process that holds a database open, for a mount, a listener or both. */
#pragma once

#include "tools/cli/settings.h"

/* Serves until it is unmounted or signalled. In the background it returns twice: in the caller
 * once all is usable or has failed, and in the daemon at its end. Returns the exit status. */
int daemon_run(struct settings *settings);

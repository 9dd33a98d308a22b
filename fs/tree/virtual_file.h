/* The files of fs/virtual/, as things and as handles. */
#pragma once

#include "fs/tree/thing.h"

int thing_of_virtual(struct thing *thing, const struct place *place, struct error *err);
/* Opens the file at `place`, which it takes. */
int virtual_file_open(struct call *call, struct place *place, struct node *node, int flags,
                      struct opened *opened, struct error *err);

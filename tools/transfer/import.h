/* What the parts of `ddbfs import` ask of each other. Their errors name the line, not the file. */
#pragma once

#include "tools/cli/command.h"
#include "tools/transfer/loader.h"
#include "tools/transfer/walk.h"

struct import {
    const struct arguments *arguments;
    struct location place;
    struct definition *keys; /* from --hash and --sort; may be NULL */
    struct source source;
    struct walk walk;
    struct text_reader *item_reader;
    struct loader loader;
    struct buf named; /* the table that this file has named, if any */
    struct buf scratch;
    struct buf summary; /* a line for each table that is done */
};

/* ---- import.c ---- */

/* Opens the table that the command line names. */
int import_use_given_table(struct import *import, struct error *err);
/* Opens the table for what the file has under `name`. `model` may be NULL. */
int import_use_table(struct import *import, struct slice name, const struct definition *model,
                     struct error *err);

/* ---- One function for each form. They take all of the source, or the next value of the walk. */

int import_csv(struct import *import, struct error *err);
int import_json(struct import *import, struct error *err);
/* One table of a NoSQL Workbench model: an element_visitor whose context is a `struct import`. */
int import_model_table(void *context, struct error *err);

/* ---- import_item.c. These load into the open table. ---- */

int import_items(struct import *import, struct error *err);    /* an array of them */
int import_document(struct import *import, struct error *err); /* one, outside any array */
/* A new reference to JSON that a walk has read, with all its numbers 0. NULL without memory. */
json_t *json_of(struct value written);

/* The steps of a write, from reading the old items to telling the observer of the new ones.
 *
 *   plan_new;  for each action: lock its key, plan_add;  plan_reserve;
 *   plan_apply;  plan_announce;  plan_free
 *
 * Whatever depends only on the item is worked out by plan_add, under the key's lock. Index entries
 * and records wait for the commit, since the table may be redefined in between. */
#pragma once

#include "engine/local/state.h"

/* Who removes or writes the items. */
enum cause { BY_CALLER, BY_EXPIRY, BY_DROP };

struct step {
    struct action *action;
    struct local_table *table;
    struct buf place; /* the row's key in the store */
    struct held_row old;
    struct buf storage; /* of the new item */
    struct row new;
    bool changed;
};

struct plan {
    struct local *local;
    struct write *write;
    enum cause cause;
    struct room room;
    size_t bytes; /* of log, at most, for the steps so far */
    size_t count, capacity;
    struct key_lock *locks; /* one for each action, from the write's `done` on */
    struct step steps[];
};

/* A plan for up to `capacity` actions of `write`, from its `done` on. NULL without memory. */
struct plan *plan_new(struct local *local, struct write *write, size_t capacity);
void plan_free(struct plan **plan); /* for CLEANUP; accepts NULL. Lets go of all that it holds. */
#define AUTO_PLAN CLEANUP(plan_free) struct plan

/* Adds a step for the next action, on `table` as `definition` describes it. The step is added even
 * if this fails; then plan_refuse or plan_retract it, and do not commit one that is refused. */
int plan_add(struct plan *plan, struct local_table *table, const struct definition *definition,
             struct error *err);
/* Records `err` as the failure of the last step's action, and returns its status. */
int plan_refuse(struct plan *plan, struct error *err);
void plan_retract(struct plan *plan);
/* Charges for the steps of a write that has been refused. */
void plan_charge(struct plan *plan);

/* Sets log space aside for the steps, the notes and `extra` bytes. May wait. */
int plan_reserve(struct plan *plan, size_t extra, struct error *err);
/* Stages the steps and the notes, and applies them with whatever else has been staged. The notes
 * go to `notes_owner` if that is not NULL. */
int plan_apply(struct plan *plan, const struct local_table *notes_owner, struct error *err);
/* After that: charges, tells the observer, and gives the actions and the write their results. */
void plan_announce(struct plan *plan);

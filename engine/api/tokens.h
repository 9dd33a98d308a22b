/* The ClientRequestTokens of recent transactions, so that a retry is not applied twice. */
#pragma once

#include "engine/api/call.h"
#include "index/base/hash.h"
#include "index/base/list.h"

/* All zero is empty. */
struct tokens {
    struct hash_table table;
    struct link applied; /* oldest first */
};

struct token;

/* Claims `name` for `request`, until token_settle. `*token` is NULL if this same request has been
 * applied. ERR_IDEMPOTENCY if another has the name; ERR_BUSY if this one is still under way.
 * May wait. */
int token_claim(const struct call *call, struct slice name, const json_t *request,
                struct token **token, struct error *err);
/* Keeps the token for ten minutes if its transaction was applied, and otherwise forgets it. */
void token_settle(struct tokens *tokens, struct token *token, bool applied);
void tokens_free(struct tokens *tokens);

#include "engine/api/tokens.h"

#include <nettle/sha2.h>

#include "index/base/task.h"

#define LIFETIME (600 * SECONDS)
enum { TOKEN_LIMIT = 200000 };

struct token {
    struct hash_link by_name;
    struct link by_age;
    int64_t expires; /* 0 while its transaction is under way */
    uint8_t digest[SHA256_DIGEST_SIZE];
    size_t name_size;
    char name[];
};

static void forget(struct tokens *tokens, struct token *token) {
    hash_remove(&tokens->table, &token->by_name);
    list_remove(&token->by_age);
    free(token);
}

static void forget_old(struct tokens *tokens) {
    int64_t now = clock_steady();
    for (struct link *link = list_first(&tokens->applied), *next; link; link = next) {
        struct token *token = CONTAINER_OF(link, struct token, by_age);
        if (token->expires > now && tokens->table.count < TOKEN_LIMIT)
            break;
        next = list_next(&tokens->applied, link);
        forget(tokens, token);
    }
}

static struct token *find(const struct tokens *tokens, struct slice name) {
    for (struct hash_link *link = hash_find(&tokens->table, hash_bytes(0, name)); link;
         link = hash_find_next(link)) {
        struct token *token = CONTAINER_OF(link, struct token, by_name);
        if (slice_equal(name, (struct slice){token->name, token->name_size}))
            return token;
    }
    return NULL;
}

static int digest_piece(const char *piece, size_t size, void *hash) {
    sha256_update(hash, size, (const uint8_t *)piece);
    return 0;
}

struct digesting {
    const json_t *json;
    uint8_t *digest;
};

static int digest_json(void *context, struct error *err) {
    const struct digesting *digesting = context;
    struct sha256_ctx hash;
    sha256_init(&hash);
    if (json_dump_callback(digesting->json, digest_piece, &hash, JSON_COMPACT | JSON_SORT_KEYS))
        return FAIL_NO_MEMORY(err);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, digesting->digest);
    return OK;
}

int token_claim(const struct call *call, struct slice name, const json_t *request,
                struct token **token, struct error *err) {
    uint8_t digest[SHA256_DIGEST_SIZE];
    TRY(call_compute(call, digest_json, &(struct digesting){request, digest}, err));

    struct tokens *tokens = call->tokens;
    forget_old(tokens);
    *token = NULL;
    const struct token *known = find(tokens, name);
    if (known && memcmp(known->digest, digest, sizeof digest) != 0)
        return FAIL(err, ERR_IDEMPOTENCY,
                    "The request uses the same client token as a previous, but non-identical "
                    "request.");
    if (known && !known->expires)
        return FAIL(err, ERR_BUSY,
                    "The transaction with the given request token is already in progress.");
    if (known)
        return OK;

    *token = calloc(1, sizeof(**token) + name.size);
    if (!*token)
        return FAIL_NO_MEMORY(err);
    memcpy((*token)->digest, digest, sizeof digest);
    memcpy((*token)->name, name.data, name.size);
    (*token)->name_size = name.size;
    hash_insert(&tokens->table, &(*token)->by_name, hash_bytes(0, name));
    return OK;
}

void token_settle(struct tokens *tokens, struct token *token, bool applied) {
    if (!applied) {
        forget(tokens, token);
        return;
    }
    token->expires = clock_steady() + LIFETIME;
    list_append(&tokens->applied, &token->by_age);
}

static void release(struct hash_link *link) {
    free(CONTAINER_OF(link, struct token, by_name));
}

void tokens_free(struct tokens *tokens) {
    hash_clear(&tokens->table, release);
}

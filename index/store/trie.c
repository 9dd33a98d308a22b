#include "index/store/trie.h"

#include <endian.h>

enum { NODE_SIZE = sizeof(uint64_t), PREFETCH_SIZE = 4096, CACHE_LINE_SIZE = 64 };

/* The LMDB key under which one node holds its part of a key. */
struct chunk {
    MDB_val key;
    char bytes[TRIE_LINK_SIZE];
};

static struct slice slice_from(MDB_val val) {
    return (struct slice){val.mv_data, val.mv_size};
}

static MDB_val val_from(struct slice slice) {
    return (MDB_val){slice.size, (void *)slice.data};
}

static bool is_link(MDB_val key) {
    return key.mv_size == TRIE_LINK_SIZE;
}

/* Where in a key the chunk at `depth` starts. */
static size_t chunk_start(size_t depth) {
    return depth ? TRIE_HEAD_SIZE + (depth - 1) * TRIE_TAIL_SIZE : 0;
}

static void cut_chunk(struct chunk *chunk, struct slice key, size_t depth, uint64_t node) {
    if (!depth && key.size <= TRIE_HEAD_SIZE) {
        chunk->key = val_from(key);
        return;
    }
    struct slice rest = slice_after(key, chunk_start(depth));
    size_t prefix = depth ? NODE_SIZE : 0;
    size_t size = prefix + rest.size < TRIE_LINK_SIZE ? prefix + rest.size : TRIE_LINK_SIZE;
    uint64_t number = htobe64(node);
    memcpy(chunk->bytes, &number, NODE_SIZE);
    memcpy(chunk->bytes + prefix, rest.data, size - prefix);
    chunk->bytes[TRIE_LINK_SIZE - 1] = 0;
    chunk->key = (MDB_val){size, chunk->bytes};
}

/* The node at the start of a link's value or of a key in `tails`; 0 if there is none. */
static uint64_t node_in(MDB_val val) {
    struct slice bytes = slice_from(val);
    uint64_t node;
    return slice_take_be64(&bytes, &node) ? node : 0;
}

int trie_open(struct trie *trie, unsigned flags) {
    TRY(mdb_dbi_open(trie->txn, "heads", flags, &trie->heads));
    return mdb_dbi_open(trie->txn, "tails", flags, &trie->tails);
}

int trie_get(const struct trie *trie, struct slice key, struct slice *value) {
    *value = (struct slice){0};
    uint64_t node = 0;
    for (size_t depth = 0; key.size; depth++) {
        struct chunk chunk;
        MDB_val found;
        cut_chunk(&chunk, key, depth, node);
        int code = mdb_get(trie->txn, depth ? trie->tails : trie->heads, &chunk.key, &found);
        if (code)
            return code == MDB_NOTFOUND ? 0 : code;
        if (!is_link(chunk.key)) {
            *value = slice_from(found);
            break;
        }
        node = node_in(found);
    }
    return 0;
}

/* ---- Walking ---- */

static int attach(MDB_txn *txn, MDB_dbi dbi, MDB_cursor **cursor) {
    return *cursor ? mdb_cursor_renew(txn, *cursor) : mdb_cursor_open(txn, dbi, cursor);
}

int trie_cursor_bind(struct trie_cursor *cursor, const struct trie *trie, bool reverse) {
    cursor->reverse = reverse;
    cursor->entry = (struct edit){0};
    TRY(attach(trie->txn, trie->heads, &cursor->heads));
    return attach(trie->txn, trie->tails, &cursor->tails);
}

void trie_cursor_close(struct trie_cursor *cursor) {
    mdb_cursor_close(cursor->heads);
    mdb_cursor_close(cursor->tails);
    cursor->heads = cursor->tails = NULL;
}

static MDB_cursor *level(const struct trie_cursor *cursor) {
    return cursor->depth ? cursor->tails : cursor->heads;
}

static void cut_here(const struct trie_cursor *cursor, struct slice key, struct chunk *chunk) {
    cut_chunk(chunk, key, cursor->depth, cursor->nodes[cursor->depth]);
}

static int find(const struct trie_cursor *cursor, struct chunk *chunk, MDB_val *value) {
    return mdb_cursor_get(level(cursor), &chunk->key, value, MDB_SET);
}

static int descend(struct trie_cursor *cursor, uint64_t node) {
    if (!node || cursor->depth == TRIE_DEPTH_LIMIT)
        return MDB_CORRUPTED;
    cursor->nodes[++cursor->depth] = node;
    return 0;
}

/* Follows the links of `key` from the root, as far as there are any. `chunk` receives its part in
 * the node reached, and is a link only if that link is missing. */
static int follow(struct trie_cursor *cursor, struct slice key, struct chunk *chunk) {
    cursor->depth = 0;
    for (cut_here(cursor, key, chunk); is_link(chunk->key); cut_here(cursor, key, chunk)) {
        MDB_val value;
        int code = find(cursor, chunk, &value);
        if (code)
            return code == MDB_NOTFOUND ? 0 : code;
        TRY(descend(cursor, node_in(value)));
    }
    return 0;
}

/* Where an LMDB cursor has come to. */
struct spot {
    int code;
    MDB_val key, value;
};

static void step(const struct trie_cursor *cursor, struct spot *spot) {
    spot->code = mdb_cursor_get(level(cursor), &spot->key, &spot->value,
                                cursor->reverse ? MDB_PREV : MDB_NEXT);
}

static void seek_level(const struct trie_cursor *cursor, MDB_val key, struct spot *spot) {
    spot->key = key;
    spot->code = mdb_cursor_get(level(cursor), &spot->key, &spot->value,
                                key.mv_size ? MDB_SET_RANGE : MDB_FIRST);
    if (cursor->reverse && !spot->code)
        step(cursor, spot);
    else if (cursor->reverse && spot->code == MDB_NOTFOUND)
        spot->code = mdb_cursor_get(level(cursor), &spot->key, &spot->value, MDB_LAST);
}

/* Puts the chunk in `key` in its place in `long_key`, and returns the length up to its end. */
static size_t keep_chunk(struct trie_cursor *cursor, MDB_val key) {
    struct slice chunk = slice_after(slice_from(key), cursor->depth ? NODE_SIZE : 0);
    size_t start = chunk_start(cursor->depth);
    chunk.size -= is_link(key);
    memcpy(cursor->long_key + start, chunk.data, chunk.size);
    return start + chunk.size;
}

static int enter_node(struct trie_cursor *cursor, struct spot *spot) {
    uint64_t node = node_in(spot->value);
    keep_chunk(cursor, spot->key);
    TRY(descend(cursor, node));
    uint64_t edge = htobe64(node + cursor->reverse);
    seek_level(cursor, (MDB_val){NODE_SIZE, &edge}, spot);
    bool empty = spot->code == MDB_NOTFOUND || (!spot->code && node_in(spot->key) != node);
    return empty ? MDB_CORRUPTED : 0;
}

static int leave_node(struct trie_cursor *cursor, struct spot *spot) {
    struct slice through_link = {cursor->long_key, chunk_start(cursor->depth--) + 1};
    struct chunk link;
    cut_here(cursor, through_link, &link);
    TRY(find(cursor, &link, &spot->value));
    step(cursor, spot);
    return 0;
}

/* Goes on from `spot`, into and out of nodes, to a value or to the end. */
static int arrive(struct trie_cursor *cursor, struct spot *spot) {
    cursor->entry.key.data = NULL;
    for (;;) {
        if (spot->code && (spot->code != MDB_NOTFOUND || !cursor->depth))
            return spot->code == MDB_NOTFOUND ? 0 : spot->code;
        if (spot->code || (cursor->depth && node_in(spot->key) != cursor->nodes[cursor->depth]))
            TRY(leave_node(cursor, spot));
        else if (is_link(spot->key))
            TRY(enter_node(cursor, spot));
        else
            break;
    }
    if (spot->key.mv_size > TRIE_LINK_SIZE)
        return MDB_CORRUPTED;
    cursor->entry = (struct edit){slice_from(spot->key), slice_from(spot->value)};
    if (cursor->depth)
        cursor->entry.key = (struct slice){cursor->long_key, keep_chunk(cursor, spot->key)};
    return 0;
}

int trie_seek(struct trie_cursor *cursor, struct slice key) {
    struct chunk chunk;
    TRY(follow(cursor, key, &chunk));
    if (cursor->depth)
        memmove(cursor->long_key, key.data, chunk_start(cursor->depth));
    struct spot spot;
    seek_level(cursor, chunk.key, &spot);
    return arrive(cursor, &spot);
}

/* LMDB fills a page from its end, so a walk jumps about in a way that the processor cannot foresee.
 * Asking for all of a page on entering it lets the cache misses overlap. */
static void prefetch_page(struct trie_cursor *cursor, const char *place) {
    const char *page = place - (uintptr_t)place % PREFETCH_SIZE;
    if (page == cursor->page)
        return;
    cursor->page = page;
    for (size_t end = PREFETCH_SIZE; end; end -= CACHE_LINE_SIZE)
        __builtin_prefetch(page + end - CACHE_LINE_SIZE);
}

int trie_next(struct trie_cursor *cursor) {
    struct spot spot;
    step(cursor, &spot);
    if (!spot.code)
        prefetch_page(cursor, spot.key.mv_data);
    return arrive(cursor, &spot);
}

/* ---- Editing ---- */

static int find_last_node(const struct trie_cursor *cursor, uint64_t *node) {
    MDB_val key;
    int code = mdb_cursor_get(cursor->tails, &key, NULL, MDB_LAST);
    *node = code ? 0 : node_in(key);
    return code == MDB_NOTFOUND ? 0 : code;
}

static int put(struct trie_cursor *cursor, struct edit edit, struct chunk *chunk) {
    uint64_t node = 0;
    if (is_link(chunk->key))
        TRY(find_last_node(cursor, &node));
    for (; is_link(chunk->key); cut_here(cursor, edit.key, chunk)) {
        uint64_t number = htobe64(++node);
        TRY(mdb_cursor_put(level(cursor), &chunk->key, &(MDB_val){NODE_SIZE, &number}, 0));
        TRY(descend(cursor, node));
    }
    MDB_val value = val_from(edit.value);
    return mdb_cursor_put(level(cursor), &chunk->key, &value, 0);
}

/* Deletes `chunk`, then the link to each node that this leaves empty. */
static int prune(struct trie_cursor *cursor, struct slice key, struct chunk *chunk) {
    for (;; cursor->depth--, cut_here(cursor, key, chunk)) {
        MDB_val value;
        int code = find(cursor, chunk, &value);
        if (code)
            return code == MDB_NOTFOUND ? 0 : code;
        TRY(mdb_cursor_del(level(cursor), 0));
        if (!cursor->depth)
            return 0;
        MDB_val first = {NODE_SIZE, chunk->bytes};
        code = mdb_cursor_get(cursor->tails, &first, &value, MDB_SET_RANGE);
        if (code != MDB_NOTFOUND && (code || node_in(first) == cursor->nodes[cursor->depth]))
            return code;
    }
}

int trie_edit(struct trie_cursor *cursor, struct edit edit) {
    struct chunk chunk;
    TRY(follow(cursor, edit.key, &chunk));
    return edit.value.data ? put(cursor, edit, &chunk) : prune(cursor, edit.key, &chunk);
}

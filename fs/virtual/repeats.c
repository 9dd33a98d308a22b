#include "fs/virtual/repeats.h"

#include "index/base/hash.h"

enum { FIRST_SLOTS = 1 << 8, SLOT_LIMIT = 1 << 20 };

/* The slot that holds `hash`, or the free one where it belongs. */
static uint64_t *slot_for(uint64_t *hashes, size_t slots, uint64_t hash) {
    size_t i = (hash >> 1) & (slots - 1);
    while (hashes[i] && hashes[i] != hash)
        i = (i + 1) & (slots - 1);
    return &hashes[i];
}

static bool make_room(struct repeats *repeats) {
    if (repeats->used < repeats->slots / 4 * 3)
        return true;
    size_t slots = repeats->slots ? 2 * repeats->slots : FIRST_SLOTS;
    uint64_t *hashes = slots <= SLOT_LIMIT ? calloc(slots, sizeof *hashes) : NULL;
    if (!hashes)
        return false;
    for (size_t i = 0; i < repeats->slots; i++)
        if (repeats->hashes[i])
            *slot_for(hashes, slots, repeats->hashes[i]) = repeats->hashes[i];
    free(repeats->hashes);
    repeats->hashes = hashes;
    repeats->slots = slots;
    return true;
}

void repeats_add(struct repeats *repeats, const struct action *put) {
    uint64_t hash = hash_bytes(0, put->key.body) | 1;
    bool has_room = make_room(repeats);
    uint64_t *slot = repeats->slots ? slot_for(repeats->hashes, repeats->slots, hash) : NULL;
    if (slot && !*slot && has_room) {
        *slot = hash;
        repeats->used++;
    } else if ((slot && *slot) ||
               (repeats->first_revision && put->replaced >= repeats->first_revision)) {
        repeats->count++;
    }
    if (!repeats->first_revision && put->revision != put->replaced)
        repeats->first_revision = put->revision;
}

size_t repeats_size(const struct repeats *repeats) {
    return repeats->slots * sizeof *repeats->hashes;
}

void repeats_free(struct repeats *repeats) {
    free(repeats->hashes);
    *repeats = (struct repeats){0};
}

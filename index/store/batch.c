#include "index/store/batch.h"

static void add_edit(struct batch *batch, struct slice key, uint64_t tag) {
    buf_add_varint(&batch->bytes, key.size);
    buf_add_varint(&batch->bytes, tag);
    buf_add_slice(&batch->bytes, key);
}

void batch_put(struct batch *batch, struct slice key, struct slice value) {
    add_edit(batch, key, value.size + 1);
    buf_add_slice(&batch->bytes, value);
}

void batch_delete(struct batch *batch, struct slice key) {
    add_edit(batch, key, 0);
}

bool batch_take(struct slice *batch, struct edit *edit) {
    struct slice rest = *batch;
    uint64_t key_size;
    uint64_t tag;
    if (!slice_take_varint(&rest, &key_size) || !slice_take_varint(&rest, &tag))
        return false;
    uint64_t value_size = tag ? tag - 1 : 0;
    if (!key_size || key_size > STORE_KEY_LIMIT || key_size > rest.size ||
        value_size > rest.size - key_size)
        return false;
    edit->key = (struct slice){rest.data, key_size};
    edit->value = (struct slice){tag ? rest.data + key_size : NULL, value_size};
    *batch = slice_after(rest, key_size + value_size);
    return true;
}

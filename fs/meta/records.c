#include "fs/meta/records.h"

#include <endian.h>

struct id_key id_key(struct slice kind, uint64_t id) {
    struct id_key key = {{kind.data[0]}};
    uint64_t ordered = htobe64(id);
    memcpy(key.bytes + 1, &ordered, sizeof(ordered));
    return key;
}

static bool find_any(void *context, struct slice key, struct slice value) {
    (void)key, (void)value;
    *(bool *)context = true;
    return false;
}

int records_exist(struct db *db, const struct table *table, struct slice prefix, bool *found,
                  struct error *err) {
    *found = false;
    return db_meta_list(db, table, prefix, SLICE(""), find_any, found, err);
}

enum { DINODE_FIELDS = 8 };

bool side_entry_read(struct slice value, struct side_entry *entry) {
    if (!value.size)
        return false;
    entry->directory = value.data[0];
    value = slice_after(value, 1);
    return slice_take_be64(&value, &entry->id);
}

bool dinode_take(struct slice *value, struct dinode *dinode) {
    uint64_t n[DINODE_FIELDS];
    for (size_t i = 0; i < DINODE_FIELDS; i++)
        if (!slice_take_varint(value, &n[i]))
            return false;
    struct timespec time = {(time_t)n[5], (long)n[6]};
    *dinode = (struct dinode){n[0], {n[1], n[2], n[3], n[4], time}, n[7]};
    return true;
}

int dinode_read(struct db *db, const struct table *table, struct slice key, struct dinode *dinode,
                struct error *err) {
    AUTO_BUF record = {0};
    *dinode = (struct dinode){0};
    int status = db_meta_get(db, table, key, &record, err);
    if (status)
        return status == ERR_NOT_FOUND ? OK : status;
    struct slice value = buf_slice(&record);
    return dinode_take(&value, dinode) ? OK : FAIL(err, ERR_CORRUPT, "a file's record is damaged");
}

/* `bytes` holds each change's key and then its value, and moves as it grows. So `changes` holds
 * only sizes, and a value's `data` only whether there is one, until edits_attach sets the pointers.
 */
static void add_change(struct edits *edits, const struct table *table, size_t key_size,
                       struct slice value) {
    struct meta_change change = {.table = table, .key.size = key_size, .value = value};
    buf_add(&edits->changes, &change, sizeof(change));
}

void edits_put(struct edits *edits, const struct table *table, struct slice key,
               struct slice value) {
    buf_add_slice(&edits->bytes, key);
    buf_add_slice(&edits->bytes, value);
    add_change(edits, table, key.size, (struct slice){"", value.size});
}

void edits_put_dinode(struct edits *edits, const struct table *table, struct slice key,
                      const struct dinode *dinode, struct slice name) {
    const struct file_attrs *attrs = &dinode->attrs;
    const uint64_t numbers[DINODE_FIELDS] = {dinode->flags,       attrs->fields, attrs->mode,
                                             attrs->uid,          attrs->gid,    attrs->time.tv_sec,
                                             attrs->time.tv_nsec, dinode->size};
    buf_add_slice(&edits->bytes, key);
    size_t start = edits->bytes.size;
    for (size_t i = 0; i < DINODE_FIELDS; i++)
        buf_add_varint(&edits->bytes, numbers[i]);
    buf_add_slice(&edits->bytes, name);
    add_change(edits, table, key.size, (struct slice){"", edits->bytes.size - start});
    if (!slice_starts(key, SIDE_DINODE))
        edits_keep_last(edits, KEEP_IF_POSSIBLE);
}

void edits_delete(struct edits *edits, const struct table *table, struct slice key) {
    buf_add_slice(&edits->bytes, key);
    add_change(edits, table, key.size, (struct slice){0});
}

void edits_keep_last(struct edits *edits, enum durability durability) {
    struct buf *changes = &edits->changes;
    if (!changes->failed)
        ((struct meta_change *)(changes->data + changes->size))[-1].durability = durability;
}

int edits_attach(struct edits *edits, struct write *write, struct error *err) {
    TRY(buf_status(&edits->bytes, err));
    TRY(buf_status(&edits->changes, err));
    struct meta_change *changes = (void *)edits->changes.data;
    write->meta = changes;
    write->meta_count = edits->changes.size / sizeof(*changes);
    const char *next = edits->bytes.data;
    for (size_t i = 0; i < write->meta_count; i++) {
        changes[i].key.data = next;
        next += changes[i].key.size;
        if (changes[i].value.data)
            changes[i].value.data = next;
        next += changes[i].value.size;
    }
    return OK;
}

int edits_apply(struct db *db, struct edits *edits, struct error *err) {
    struct write write = {.mode = WRITE_SINGLE, .billing = BILL_FREE};
    TRY(edits_attach(edits, &write, err));
    return write.meta_count ? db_write(db, &write, err) : OK;
}

void edits_free(struct edits *edits) {
    buf_free(&edits->bytes);
    buf_free(&edits->changes);
}

/* The input is replayed as a log file, as it is and as the batch of a record with a true checksum.
 */
#include <unistd.h>

#include "index/store/memtable.h"
#include "index/store/redo.h"
#include "tests/unit/scratch.h"

static struct scratch scratch;
static struct folder folder;

/* After a batch is added, the memtable must be in order and give each key's last edit. */
static int take(void *context, struct slice batch, uint64_t number, struct error *err) {
    struct memtable *table = context;
    TRY(memtable_prepare(table, batch, err));
    memtable_add(table, batch, number);
    struct edit last = {0};
    struct slice value;
    while (batch_take(&batch, &last))
        CHECK(memtable_get(table, number, last.key, &value));
    CHECK(memtable_get(table, number, last.key, &value));
    CHECK(!value.data == !last.value.data && slice_equal(value, last.value));
    struct memtable_cursor cursor = {.number = number};
    struct slice previous = {0};
    for (memtable_seek(&cursor, table, previous); cursor.node; memtable_next(&cursor)) {
        CHECK(slice_compare(previous, cursor.edit.key) < 0);
        previous = cursor.edit.key;
    }
    return OK;
}

static void turn(void *context, struct redo_place last) {
    (void)context, (void)last;
    CHECK(!"there is only one file");
}

/* The number of records replayed, or -1 if one holds no batch. */
static int64_t replay(void) {
    struct error err;
    struct redo redo = REDO_CLOSED;
    struct redo_reader reader = {take, turn, memtable_new()};
    int status = redo_replay(&redo, &folder, (struct redo_place){0}, &reader, &err);
    CHECK(status == OK || status == ERR_LIMIT);
    int64_t count = status ? -1 : (int64_t)redo.last.number;
    memtable_release(reader.context);
    redo_close(&redo);
    return count;
}

static void clean_up(void) {
    scratch_remove(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err;
    static int fd;
    if (!fd) {
        scratch = scratch_make();
        atexit(clean_up);
        CHECK_OK(folder_open(&folder, scratch.path, &(struct store_options){.create = true}, &err));
        CHECK_OK(folder_open_file(&folder, "log.0", &fd, &err));
    }
    CHECK(pwrite(fd, data, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    replay();
    if (!size)
        return 0;

    struct redo redo = {.files = {{.space.fd = fd}}};
    CHECK_OK(redo_append(&redo, (struct slice){(const char *)data, size}, &err));
    CHECK(replay() != 0);
    CHECK(pwrite(fd, &(uint8_t){data[size / 2] ^ 1}, 1, (off_t)(16 + size / 2)) == 1);
    CHECK(replay() == 0);
    return 0;
}

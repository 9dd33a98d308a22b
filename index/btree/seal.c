#include "index/btree/seal.h"

#include <errno.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define LMDB_MAGIC 0xBEEFC0DE
#define PAGE_COUNT_LIMIT ((size_t)1 << 35)
enum { LMDB_DATA_VERSION = 1, HEADER_FLAG = 8, SMALLEST_PAGE = 4096, LARGEST_PAGE = 32768 };
enum { SEAL_SPACING = SUMS_START / 2, PENDING_LIMIT = 1 << 20, BLOCK_SUMS = 512 };

/* The start of each of the data file's first two pages. A commit uses the one of its parity. */
struct header {
    size_t number;
    uint16_t unused, flags, lower, upper;
    uint32_t magic, version;
    size_t address, map_size;
    struct btree trees[TREE_HEADS];
    size_t last_page, txn_id;
};

size_t seal_pages_in_use(const struct seal *seal) {
    size_t count = 0;
    for (const struct btree *tree = seal->trees; tree < seal->trees + TREES; tree++)
        count += tree->branch_pages + tree->leaf_pages + tree->overflow_pages;
    return count;
}

struct pages seal_pages(const struct seal *seal, const char *map) {
    size_t size = seal_page_size(seal);
    return (struct pages){map, size, seal->length / size, .trees = seal->trees};
}

static int write_at(int fd, const void *bytes, size_t size, size_t offset, struct error *err) {
    ssize_t written = pwrite(fd, bytes, size, (off_t)offset);
    if (written == (ssize_t)size)
        return OK;
    return error_set_errno(err, written < 0 ? errno : ENOSPC, "cannot seal the store's data file");
}

/* ---- LMDB's headers ---- */

static bool tree_sound(const struct btree *tree) {
    return tree->depth <= BTREE_DEPTH_LIMIT && !tree->depth == (tree->root == SIZE_MAX);
}

static bool read_header(int fd, size_t offset, struct header *header) {
    if (pread(fd, header, sizeof(*header), (off_t)offset) != sizeof(*header))
        return false;
    size_t size = header->trees[TREE_FREE].page_size;
    return header->magic == LMDB_MAGIC && header->version == LMDB_DATA_VERSION &&
           size >= SMALLEST_PAGE && size <= LARGEST_PAGE && !(size & (size - 1)) &&
           header->last_page < PAGE_COUNT_LIMIT && tree_sound(&header->trees[TREE_FREE]) &&
           tree_sound(&header->trees[TREE_MAIN]);
}

static int read_main(struct seal *seal, const char *map, struct error *err) {
    struct pages pages = seal_pages(seal, map);
    struct slice heads;
    struct slice tails;
    struct slice applied;
    TRY(btree_get(&pages, TREE_MAIN, SLICE(HEADS_KEY), &heads, err));
    TRY(btree_get(&pages, TREE_MAIN, SLICE(TAILS_KEY), &tails, err));
    TRY(btree_get(&pages, TREE_MAIN, SLICE(APPLIED_KEY), &applied, err));
    if (heads.size == sizeof(struct btree) && tails.size == sizeof(struct btree) &&
        slice_take_be64(&applied, &seal->applied_number) &&
        slice_take_be64(&applied, &seal->applied_checksum)) {
        memcpy(&seal->trees[TREE_HEADS], heads.data, heads.size);
        memcpy(&seal->trees[TREE_TAILS], tails.data, tails.size);
        if (tree_sound(&seal->trees[TREE_HEADS]) && tree_sound(&seal->trees[TREE_TAILS]))
            return OK;
    }
    return FAIL_DAMAGED(err, "damaged: its list of trees cannot be read");
}

int seal_from_headers(struct seal *seal, int fd, const char *map, struct error *err) {
    struct header headers[2];
    struct stat file;
    if (fstat(fd, &file) || !read_header(fd, 0, &headers[0]) ||
        !read_header(fd, headers[0].trees[TREE_FREE].page_size, &headers[1]))
        return FAIL_DAMAGED(err, "damaged: its header cannot be read");
    const struct header *latest = &headers[headers[1].txn_id > headers[0].txn_id];
    *seal = (struct seal){latest->txn_id, latest->last_page + 1, .length = (size_t)file.st_size};
    seal->trees[TREE_FREE] = latest->trees[TREE_FREE];
    seal->trees[TREE_MAIN] = latest->trees[TREE_MAIN];
    if (seal->length > seal->page_count * seal_page_size(seal))
        seal->length = seal->page_count * seal_page_size(seal);
    return read_main(seal, map, err);
}

int seal_to_headers(const struct seal *seal, int fd, struct error *err) {
    for (size_t age = 0; age < 2; age++) {
        struct header header = {
            .number = (seal->txn_id - age) % 2,
            .flags = HEADER_FLAG,
            .magic = LMDB_MAGIC,
            .version = LMDB_DATA_VERSION,
            .map_size = seal->page_count * seal_page_size(seal),
            .trees = {seal->trees[TREE_FREE], seal->trees[TREE_MAIN]},
            .last_page = seal->page_count - 1,
            .txn_id = seal->txn_id - age,
        };
        TRY(write_at(fd, &header, sizeof header, header.number * seal_page_size(seal), err));
    }
    return OK;
}

bool seal_outdates_headers(const struct seal *seal, const char *map) {
    const char *header = map + seal->txn_id % 2 * seal_page_size(seal);
    size_t id;
    return !map_copy(&id, header + offsetof(struct header, txn_id), sizeof id) || id < seal->txn_id;
}

/* ---- The file of checksums ---- */

static uint64_t sum_of(const struct seal *seal) {
    return XXH3_64bits(seal, offsetof(struct seal, sum));
}

int seal_read(struct seal *seal, int fd, struct error *err) {
    seal->txn_id = 0;
    for (off_t offset = 0; offset < SUMS_START; offset += SEAL_SPACING) {
        struct seal copy;
        if (pread(fd, &copy, sizeof copy, offset) == sizeof copy && copy.sum == sum_of(&copy) &&
            copy.txn_id > seal->txn_id)
            *seal = copy;
    }
    if (!seal->txn_id)
        return FAIL_DAMAGED(err, "without proof: its file of checksums is missing or damaged");
    return OK;
}

int seal_write(struct seal *seal, int fd, struct error *err) {
    seal->sum = sum_of(seal);
    TRY(write_at(fd, seal, sizeof(*seal), SEAL_SPACING, err));
    return write_at(fd, seal, sizeof(*seal), 0, err);
}

int sums_sync(int fd, struct error *err) {
    return fdatasync(fd) ? error_set_errno(err, errno, "cannot sync the store's checksums") : OK;
}

struct pending {
    size_t number;
    uint64_t sum;
};

static int compare_pending(const void *a, const void *b) {
    size_t first = ((const struct pending *)a)->number;
    size_t second = ((const struct pending *)b)->number;
    return (first > second) - (first < second);
}

/* The sums that fall in one block of the file go in one write, with the old ones between them. */
int sums_write(struct sums_writer *writer, struct error *err) {
    TRY(buf_status(&writer->pending, err));
    struct pending *all = (struct pending *)writer->pending.data;
    size_t count = writer->pending.size / sizeof(*all);
    if (count)
        qsort(all, count, sizeof(*all), compare_pending);
    for (size_t i = 0; i < count;) {
        size_t first = all[i].number;
        size_t end = i + 1;
        while (end < count && all[end].number / BLOCK_SUMS == first / BLOCK_SUMS)
            end++;
        size_t length = all[end - 1].number + 1 - first;
        uint64_t sums[BLOCK_SUMS];
        memset(sums, 0, length * sizeof(*sums));
        if (length > end - i &&
            pread(writer->fd, sums, length * sizeof(*sums), (off_t)sums_size(first)) < 0)
            return error_set_errno(err, errno, "cannot read the store's checksums");
        for (; i < end; i++)
            sums[all[i].number - first] = all[i].sum;
        TRY(write_at(writer->fd, sums, length * sizeof(*sums), sums_size(first), err));
    }
    buf_clear(&writer->pending);
    return OK;
}

int sums_add(struct sums_writer *writer, struct page_ref ref, struct error *err) {
    struct pending pending = {ref.number, page_sum(writer->pages, ref)};
    buf_add(&writer->pending, &pending, sizeof pending);
    return writer->pending.size < PENDING_LIMIT ? OK : sums_write(writer, err);
}

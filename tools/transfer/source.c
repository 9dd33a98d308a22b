#include "tools/transfer/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 256 * 1024, HEAD_SIZE = 8 };

static int check_head(struct source *source, struct error *err) {
    static const struct {
        struct slice start;
        const char *what;
    } strangers[] = {
        {{"PK\3\4", 4}, "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
        {{"\xD0\xCF\x11\xE0", 4}, "a spreadsheet; save it as CSV"},
        {{"\x28\xB5\x2F\xFD", 4}, "compressed with zstd; pipe it through zstdcat"},
        {{"\3757zXZ", 5}, "compressed with xz; pipe it through xzcat"},
        {{"\xFF\xFE", 2}, "UTF-16; save it as UTF-8"},
        {{"\xFE\xFF", 2}, "UTF-16; save it as UTF-8"},
    };
    struct slice head = source_rest(source);
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        if (slice_starts(head, strangers[i].start))
            return FAIL(err, ERR_VALIDATION, "the file is %s", strangers[i].what);
    if (head.size >= 2 && (!head.data[0] || !head.data[1]))
        return FAIL(err, ERR_VALIDATION, "the file is UTF-16, or no text at all; save it as UTF-8");
    if (slice_starts(head, SLICE(UTF8_BOM)))
        source->taken = 3;
    return OK;
}

int source_open(struct source *source, const char *path, struct error *err) {
    bool standard = strcmp(path, "-") == 0;
    *source = (struct source){.name = standard ? "standard input" : path, .line = 1, .column = 1};
    int fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, errno, "cannot open it");
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
        source->size = file.st_size;
    source->file = gzdopen(fd, "r");
    if (!source->file) {
        close(fd);
        return FAIL_NO_MEMORY(err);
    }
    gzbuffer(source->file, READ_SIZE / 4);
    TRY(source_fill(source, HEAD_SIZE, err));
    return check_head(source, err);
}

void source_close(struct source *source) {
    if (source->file)
        gzclose(source->file);
    buf_free(&source->window);
}

static int read_more(struct source *source, struct error *err) {
    struct buf *window = &source->window;
    if (source->taken) {
        window->size -= source->taken;
        memmove(window->data, window->data + source->taken, window->size);
        source->taken = 0;
    }
    if (!buf_reserve(window, READ_SIZE))
        return FAIL_NO_MEMORY(err);
    int size = gzread(source->file, window->data + window->size, READ_SIZE);
    if (size > 0) {
        window->size += size;
        return OK;
    }
    int code;
    gzerror(source->file, &code);
    if (code == Z_ERRNO)
        return error_set_errno(err, errno, "cannot read it");
    if (code != Z_OK)
        return FAIL(err, ERR_IO, "the gzip data is %s",
                    code == Z_BUF_ERROR ? "cut short" : "damaged");
    source->ended = true;
    return OK;
}

int source_fill(struct source *source, size_t size, struct error *err) {
    while (source_rest(source).size < size && !source->ended)
        TRY(read_more(source, err));
    return OK;
}

static size_t character_count(struct slice text) {
    size_t count = 0;
    for (uint64_t word; text.size >= sizeof word; text = slice_after(text, sizeof word)) {
        memcpy(&word, text.data, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
        count += sizeof word;
    }
    for (size_t i = 0; i < text.size; i++)
        count += (text.data[i] & 0xC0) != 0x80;
    return count;
}

void source_take(struct source *source, size_t size) {
    struct slice text = {source_rest(source).data, size};
    source->taken += size;
    for (const char *end; text.size && (end = memchr(text.data, '\n', text.size));) {
        text = slice_after(text, end - text.data + 1);
        source->line++;
        source->column = 1;
    }
    source->column += character_count(text);
}

double source_progress(const struct source *source) {
    return source->size ? (double)gzoffset(source->file) / (double)source->size : -1;
}

int error_at_line(struct error *err, uint64_t line) {
    error_prefix(err, "line %" PRIu64 ": ", line);
    return err->status;
}

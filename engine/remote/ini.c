#include "engine/remote/ini.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

enum { FILE_LIMIT = 1 << 20 };

int ini_read_file(const char *path, struct buf *text, struct error *err) {
    AUTO_FREE char *data = malloc(FILE_LIMIT + 1);
    FILE *file = data ? fopen(path, "re") : NULL;
    if (!file)
        return error_set_errno(err, errno, "cannot read %s", path);
    struct slice all = {data, fread(data, 1, FILE_LIMIT + 1, file)};
    int failure = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (failure)
        return error_set_errno(err, failure, "cannot read %s", path);
    if (all.size > FILE_LIMIT)
        return FAIL(err, ERR_TOO_LARGE, "%s is larger than 1 MiB", path);
    if (slice_starts(all, SLICE("\xFF\xFE")) || slice_starts(all, SLICE("\xFE\xFF")))
        return FAIL(err, ERR_VALIDATION, "%s is UTF-16; save it as UTF-8", path);
    buf_add_slice(text, utf8_skip_bom(all));
    return buf_status(text, err);
}

struct slice ini_trim(struct slice text) {
    while (text.size && isspace((unsigned char)text.data[0]))
        text = slice_after(text, 1);
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

bool ini_next(struct ini *ini) {
    while (ini->rest.size) {
        struct slice whole = slice_take_until(&ini->rest, '\n');
        struct slice line = ini_trim(whole);
        size_t indent = (size_t)(line.data - whole.data);
        if (!line.size || line.data[0] == '#' || line.data[0] == ';' ||
            (ini->group_indent && indent >= ini->group_indent))
            continue;
        ini->group_indent = 0;
        if (line.data[0] == '[') {
            ini->section = ini_trim(slice_after(slice_take_until(&line, ']'), 1));
            continue;
        }
        ini->key = ini_trim(slice_take_until(&line, '='));
        ini->value = ini_trim(line);
        if (!ini->value.size)
            ini->group_indent = indent + 1;
        return true;
    }
    return false;
}

bool ini_key_is(const struct ini *ini, const char *key) {
    return ini->key.size == strlen(key) && strncasecmp(ini->key.data, key, ini->key.size) == 0;
}

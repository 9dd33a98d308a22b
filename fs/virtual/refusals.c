#include "fs/virtual/refusals.h"

#include <limits.h>

#include "fs/virtual/kind.h"
#include "index/base/task.h"

void virtual_add_error(struct buf *out, const struct error *err) {
    char message[sizeof err->message + sizeof err->hint + 2];
    size_t length = strlen(err->message);
    bool ended = !length || strchr(".;:", err->message[length - 1]);
    (void)snprintf(message, sizeof message, "%s%s%s", err->message,
                   !err->hint[0] ? ""
                   : ended       ? " "
                                 : ". ",
                   err->hint);
    buf_printf(out, "\"error\":\"%s\",\"message\":", status_exception(err->status));
    text_add_string(out, slice_of(message));
}

void refusals_add(struct refusals *refusals, pid_t pid, struct slice path,
                  const struct error *err) {
    path.size = utf8_cut(path, PATH_MAX);

    struct buf *line = &refusals->lines[refusals->count++ % REFUSALS_KEPT];
    buf_clear(line);
    buf_printf(line, "{\"time\":\"%s\",\"pid\":%d,\"path\":", time_text(clock_wall()).text, pid);
    text_add_string(line, path);
    buf_add_byte(line, ',');
    virtual_add_error(line, err);
    buf_add_text(line, "}\n");
    if (line->failed)
        buf_clear(line);
    if (refusals->log) {
        (void)fputs(buf_text(line), refusals->log);
        (void)fflush(refusals->log);
    }
}

void refusals_free(struct refusals *refusals) {
    for (size_t i = 0; i < REFUSALS_KEPT; i++)
        buf_free(&refusals->lines[i]);
    refusals->count = 0;
}

static int fill_errors(struct virtual_file *file, struct error *err) {
    (void)err;
    const struct refusals *refusals = file->host->refusals;
    uint64_t first = refusals->count > REFUSALS_KEPT ? refusals->count - REFUSALS_KEPT : 0;
    for (uint64_t i = first; i < refusals->count; i++)
        buf_add_slice(&file->text, buf_slice(&refusals->lines[i % REFUSALS_KEPT]));
    return OK;
}

const struct virtual_kind errors_file = {.traits.audience = AUDIENCE_OWNER, .fill = fill_errors};

/* .batch: gets and conditional writes, one a line, each with a line of answer.
 * docs/reference/paths.md has the protocol.
 *
 * The lines of a write are gathered into groups. A store does a group's writes in one commit. A
 * service takes one conditional write to a request, so several tasks send them at once. */
#include <inttypes.h>

#include "engine/db/line.h"
#include "engine/value/number.h"
#include "fs/virtual/kind.h"
#include "index/task/task.h"

enum { GROUP_LINES = 128, GROUP_BYTES = 1 << 20, UNREAD_LIMIT = 4 << 20, SENDERS = 16 };

/* The members of "file", which a deletion gives and an addition takes. */
static const char *const attr_names[] = {"mode", "uid", "gid"};
static const unsigned attr_fields[] = {ATTR_MODE, ATTR_UID, ATTR_GID};

struct batch_request {
    struct buf items, key; /* the bodies of the old and the new item, and of their key */
    struct row old;
    bool is_get;
    struct buf answer; /* empty if the request was not tried */
};

struct batch {
    struct virtual_file file;
    struct text_reader *reader;
    struct buf partial; /* a line whose end has not come */
    uint64_t line;
    struct batch_request requests[GROUP_LINES];
    struct action actions[GROUP_LINES];
    size_t count, bytes; /* of the group */
    size_t next;         /* its first request that nobody has started */
    size_t fetched;      /* the bytes of its answers */
    bool stopped;        /* no further request of this write() is tried */
    bool undone;         /* one of the answers in `file.text` is not "done" */
    unsigned senders;
    struct waiters sent;
};

static struct batch *batch_of(struct virtual_file *file) {
    return CONTAINER_OF(file, struct batch, file);
}

/* ---- Doing requests ---- */

static const char *result_of(const struct batch_request *request, enum status status) {
    switch (status) {
    case ERR_CONDITION:
        return "changed";
    case ERR_CONFLICT:
    case ERR_INTERRUPTED:
        return "again";
    case ERR_VALIDATION:
    case ERR_TOO_LARGE:
        return "refused";
    case ERR_IO:
        return request->is_get ? "failed" : "unknown";
    default:
        return "failed";
    }
}

static void answer_failure(struct batch *batch, size_t position, const struct error *err) {
    struct batch_request *request = &batch->requests[position];
    enum status status = err->status;
    buf_printf(&request->answer, "{\"result\":\"%s\",", result_of(request, status));
    virtual_add_error(&request->answer, err);
    buf_add_text(&request->answer, "}\n");
    batch->undone = true;
    if (batch->stopped || status == ERR_CONDITION || status == ERR_CONFLICT ||
        status == ERR_VALIDATION || status == ERR_TOO_LARGE)
        return;
    batch->stopped = true;
    const struct virtual_host *host = batch->file.host;
    if (host->failed && status != ERR_INTERRUPTED)
        host->failed(host->context, err);
}

static void answer_done(struct batch *batch, size_t position, struct value item) {
    struct buf *answer = &batch->requests[position].answer;
    buf_add_text(answer, "{\"result\":\"done\"");
    if (item.type) {
        buf_add_text(answer, ",\"item\":");
        text_add_line(answer, item, key_names_of(&batch->file.path->table->definition->keys));
        batch->fetched += answer->size;
    }
    line_add_attrs(answer, &batch->actions[position].old.row.attrs);
    buf_add_text(answer, "}\n");
}

static void do_get(struct batch *batch) {
    size_t position = batch->next++;
    const struct virtual_file *file = &batch->file;
    if (file->text.size - file->offset + batch->fetched >= UNREAD_LIMIT)
        return;
    struct get get = {.table = file->path->table, .key = batch->actions[position].key};
    struct error err;
    if (key_check(get.table->definition, NULL, get.key, &err) ||
        db_get(file->host->db, &get, 1, false, BILL_DELAY, &err))
        answer_failure(batch, position, &err);
    else
        answer_done(batch, position, get.found.row.item);
    held_row_free(&get.found);
}

/* Does the next write, and on a store those that follow it, up to the first that fails. */
static void do_writes(struct batch *batch) {
    bool together = db_traits(batch->file.host->db)->conditional_batches;
    size_t first = batch->next++, end = first + 1;
    while (together && end < batch->count && !batch->requests[end].is_get)
        end++;
    struct write write = {.mode = together ? WRITE_BATCH : WRITE_SINGLE,
                          .billing = BILL_DELAY,
                          .actions = &batch->actions[first],
                          .action_count = end - first};
    struct error err;
    int status = db_write(batch->file.host->db, &write, &err);
    size_t done = status && write.done == write.action_count ? 0 : write.done;
    for (size_t i = first; i < first + done; i++) {
        struct value deleted = batch->actions[i].old.row.item;
        answer_done(batch, i,
                    value_equal(deleted, batch->requests[i].old.item) ? NO_VALUE : deleted);
    }
    /* If all were applied and the sync failed, none of them is known to last. */
    size_t answered = status && write.done < write.action_count ? first + done + 1 : end;
    for (size_t i = first + done; i < answered; i++)
        answer_failure(batch, i, &err);
    if (together)
        batch->next = answered;
}

static void do_requests(struct batch *batch) {
    while (batch->next < batch->count && !batch->stopped) {
        if (batch->requests[batch->next].is_get)
            do_get(batch);
        else
            do_writes(batch);
    }
}

static void run_sender(void *context) {
    struct batch *batch = context;
    do_requests(batch);
    if (!--batch->senders)
        task_wake(&batch->sent);
}

/* A signal stops new requests, and lets those under way end, so that their results are known. */
static int send_in_parallel(struct batch *batch, struct error *err) {
    int status = OK;
    while (!status && batch->senders < SENDERS && batch->next < batch->count && !batch->stopped) {
        batch->senders++;
        status = task_start(run_sender, batch, err);
        batch->senders -= status ? 1 : 0;
    }
    while (batch->senders)
        batch->stopped |= task_wait(&batch->sent, NEVER, !batch->stopped) == WAKE_INTERRUPTED;
    return batch->next ? OK : status;
}

static int do_group(struct batch *batch, struct error *err) {
    struct buf *out = &batch->file.text;
    int status = OK;
    if (!db_traits(batch->file.host->db)->conditional_batches)
        status = send_in_parallel(batch, err);
    else
        do_requests(batch);
    for (size_t i = 0; i < batch->count; i++) {
        struct batch_request *request = &batch->requests[i];
        batch->undone |= !request->answer.size;
        buf_add_slice(out, request->answer.size ? buf_slice(&request->answer)
                                                : SLICE("{\"result\":\"again\"}\n"));
        out->failed |= request->answer.failed;
        buf_free(&request->answer);
        buf_free(&request->items);
        action_free(&batch->actions[i]);
    }
    batch->count = batch->bytes = batch->next = batch->fetched = 0;
    if (task_overdue())
        task_yield();
    return status ? status : buf_status(out, err);
}

/* ---- Reading requests ---- */

/* Builds the whole items in `body`, with the attributes that they share. */
static int complete(struct buf *body, struct value same, struct value *old, struct value *new,
                    struct error *err) {
    buf_clear(body);
    if (old->type)
        map_overlay(body, same, *old);
    size_t old_size = body->size;
    if (new->type)
        map_overlay(body, same, *new);
    old->body = (struct slice){body->data, old_size};
    new->body = slice_after(buf_slice(body), old_size);
    return buf_status(body, err);
}

static int read_attrs(struct value file, struct file_attrs *attrs, struct error *err) {
    uint32_t *numbers[] = {&attrs->mode, &attrs->uid, &attrs->gid};
    size_t taken = 0;
    for (size_t i = 0; i < COUNT_OF(attr_names); i++) {
        struct value given = map_get(file, slice_of(attr_names[i]));
        int64_t number = given.type == VALUE_N ? number_floor(given.body) : -1;
        if (number >= 0 && number <= (attr_fields[i] == ATTR_MODE ? 07777 : UINT32_MAX - 1)) {
            attrs->fields |= attr_fields[i];
            *numbers[i] = (uint32_t)number;
            taken++;
        }
    }
    return taken == value_count(file)
               ? OK
               : FAIL(err, ERR_VALIDATION, "\"file\" takes a valid \"mode\", \"uid\" and \"gid\"");
}

static int read_request(const struct virtual_file *file, struct value line,
                        struct batch_request *request, struct action *action, struct error *err) {
    const struct path *path = file->path;
    const struct definition *definition = path->table->definition;
    struct value get = map_get(line, SLICE("get")), same = map_get(line, SLICE("same"));
    struct value old = map_get(line, SLICE("old")), new = map_get(line, SLICE("new"));
    size_t items = (old.type == VALUE_M) + (new.type == VALUE_M);
    struct value attrs = old.type ? NO_VALUE : map_get(line, SLICE("file"));
    size_t known =
        items ? items + (same.type == VALUE_M) + (attrs.type == VALUE_M) : get.type == VALUE_M;
    if (!known || known != value_count(line))
        return FAIL(err, ERR_VALIDATION,
                    "a request has the object \"get\", or else \"old\", \"new\" or both");
    TRY(complete(&request->items, same, &old, &new, err));
    buf_clear(&request->key);
    item_add_key(&request->key, definition, NULL, get.type ? get : old.type ? old : new);
    TRY(buf_status(&request->key, err));
    request->is_get = get.type;
    request->old = (struct row){.item = old};
    *action = path_action(path, new.type ? ACTION_PUT : ACTION_DELETE);
    action->key = value_in(VALUE_M, &request->key);
    action->item = new;
    action->expect = old.type ? EXPECT_EQUAL : EXPECT_ABSENT;
    action->seen = &request->old;
    action->want_images = !new.type;
    TRY(read_attrs(attrs, &action->attrs, err));
    if (old.type && new.type && !item_same_keys(&definition->keys, new, action->key))
        return FAIL(err, ERR_VALIDATION, "\"old\" and \"new\" have different keys");
    return OK;
}

static int take_line(struct batch *batch, struct slice line, struct error *err) {
    batch->line++;
    if (!has_content(line))
        return OK;
    text_reader_reset(batch->reader, batch->line, 1);
    TRY(text_reader_feed(batch->reader, line, NULL, err));
    TRY(text_reader_finish(batch->reader, err));
    struct batch_request *request = &batch->requests[batch->count];
    if (read_request(&batch->file, text_reader_value(batch->reader), request,
                     &batch->actions[batch->count], err)) {
        error_prefix(err, "line %" PRIu64 ": ", batch->line);
        return (int)err->status;
    }
    batch->bytes += request->items.size;
    return ++batch->count == GROUP_LINES || batch->bytes >= GROUP_BYTES ? do_group(batch, err) : OK;
}

static int take_lines(struct batch *batch, struct slice bytes, struct error *err) {
    struct buf *partial = &batch->partial;
    while (bytes.size) {
        bool whole = memchr(bytes.data, '\n', bytes.size);
        struct slice line = slice_take_until(&bytes, '\n');
        if (partial->size + line.size > 2 * ITEM_TEXT_LIMIT)
            return FAIL(err, ERR_TOO_LARGE, "line %" PRIu64 " is longer than %d MiB",
                        batch->line + 1, 2 * ITEM_TEXT_LIMIT >> 20);
        if (partial->size || !whole) {
            buf_add_slice(partial, line);
            TRY(buf_status(partial, err));
            line = buf_slice(partial);
        }
        if (whole) {
            buf_clear(partial);
            TRY(take_line(batch, line, err));
        }
    }
    return OK;
}

static int write_batch(struct virtual_file *file, struct slice *bytes, struct error *err) {
    struct batch *batch = batch_of(file);
    struct text_rules rules = {.top = VALUE_M, .extra_depth = 1};
    if (!batch->reader && !(batch->reader = text_reader_new(rules)))
        return FAIL_NO_MEMORY(err);
    if (file->offset == file->text.size) {
        buf_clear(&file->text);
        file->offset = 0;
        batch->undone = false;
    }
    /* Room is asked for first, since afterwards it would be too late to refuse. */
    TRY(virtual_hold(file, batch->partial.size + 2 * bytes->size, err));
    batch->stopped = false;
    int status = take_lines(batch, *bytes, err);
    if (status)
        buf_free(&batch->partial);
    struct error later;
    int earlier_lines = do_group(batch, status ? &later : err);
    return status ? status : earlier_lines;
}

static int flush_batch(struct virtual_file *file, bool final, struct error *err) {
    struct batch *batch = batch_of(file);
    if (final && batch->partial.size)
        TRY(write_batch(file, &SLICE("\n"), err));
    if (final && batch->undone && file->offset < file->text.size)
        return FAIL(err, ERR_CONDITION, "a request was not done, and its answer was not read");
    return OK;
}

static void close_batch(struct virtual_file *file) {
    struct batch *batch = batch_of(file);
    text_reader_free(&batch->reader);
    buf_free(&batch->partial);
    for (size_t i = 0; i < GROUP_LINES; i++) {
        buf_free(&batch->requests[i].items);
        buf_free(&batch->requests[i].key);
    }
}

const struct virtual_kind batch_file = {
    .traits = {.writable = true, .audience = AUDIENCE_OWNER},
    .size = sizeof(struct batch),
    .write = write_batch,
    .flush = flush_batch,
    .close = close_batch,
};

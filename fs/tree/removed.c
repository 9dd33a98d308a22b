#include "fs/tree/removed.h"

#include <errno.h>
#include <signal.h>

#include "fs/tree/thing.h"

struct removal {
    struct memo memo;
    pid_t pid;
    struct row row;
    char bytes[];
};

static struct slice copy_to(char *room, struct slice bytes) {
    if (bytes.size)
        memcpy(room, bytes.data, bytes.size);
    return (struct slice){room, bytes.size};
}

void removal_remember(const struct call *call, const struct place *place, const struct row *row) {
    struct removal *removal = recent_add(&call->tree->removals, place_inode(place),
                                         sizeof(*removal) + row->item.body.size + row->text.size);
    if (!removal)
        return;
    removal->pid = call->pid;
    removal->row = *row;
    removal->row.item.body = copy_to(removal->bytes, row->item.body);
    removal->row.text = copy_to(removal->bytes + row->item.body.size, row->text);
}

int removal_recall(const struct call *call, const struct place *place, struct held_row *row,
                   struct error *err) {
    uint64_t inode = place_inode(place);
    const struct removal *removal = recent_find(&call->tree->removals, inode);
    if (!removal || !call_from(call, removal->pid))
        return OK;
    /* It could come back under a descriptor that its modes would never have given. */
    if (call_by_guest(call) &&
        !guest_may_read(call->tree, call->uid, call->gid, &removal->row.stamp))
        return OK;
    TRY(held_row_set(row, &removal->row, err));
    recent_drop(&call->tree->removals, inode);
    return OK;
}

static struct hidden_definition *find_hidden(const struct call *call, const struct place *place) {
    struct tree *tree = call->tree;
    for (size_t i = 0; i < tree->hidden_count && i < HIDDEN_DEFINITION_LIMIT; i++) {
        struct hidden_definition *hidden = &tree->hidden[i];
        if (hidden->table != place->path.table->id || place_read_only(place))
            continue;
        if (call_from(call, hidden->pid))
            return hidden;
        if (hidden->pid && kill(hidden->pid, 0) < 0 && errno == ESRCH)
            hidden->table = 0; /* before another process gets that id */
    }
    return NULL;
}

void definition_hide(const struct call *call, const struct place *place) {
    struct tree *tree = call->tree;
    tree->hidden[tree->hidden_count++ % HIDDEN_DEFINITION_LIMIT] =
        (struct hidden_definition){call->pid, place->path.table->id};
}

void definition_show(const struct call *call, const struct place *place) {
    struct hidden_definition *hidden = find_hidden(call, place);
    if (hidden)
        hidden->table = 0;
}

bool definition_hidden(const struct call *call, const struct place *place) {
    return find_hidden(call, place) != NULL;
}

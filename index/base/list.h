/* A circular, intrusive list. The head is a link too, and all zero is an empty head or a link that
 * is in no list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *previous, *next;
};

static inline bool list_empty(const struct link *head) {
    return !head->next || head->next == head;
}

static inline struct link *list_first(const struct link *head) {
    return list_empty(head) ? NULL : head->next;
}

static inline struct link *list_next(const struct link *head, const struct link *link) {
    return link->next == head ? NULL : link->next;
}

static inline void list_append(struct link *head, struct link *link) {
    if (!head->next)
        *head = (struct link){head, head};
    *link = (struct link){head->previous, head};
    head->previous->next = link;
    head->previous = link;
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct link *link) {
    if (!link->next)
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

/* The body must leave the list as it is, or break. */
#define LIST_EACH(each, head)                                                                      \
    for (struct link * (each) = list_first(head); (each); (each) = list_next((head), (each)))

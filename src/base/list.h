/* An intrusive, circular, doubly linked list. A zeroed link is in no list; a head needs
 * list_init() and must not move. */
#pragma once

#include "base/memory.h"

struct list {
    struct list *previous, *next;
};

/* The body may remove `link`, but no other. */
#define LIST_EACH(link, head)                                                              \
    for (struct list * (link) = (head)->next, *following = (link)->next; (link) != (head); \
         (link) = following, following = (link)->next)

static inline void list_init(struct list *head)
{
    head->previous = head->next = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_linked(const struct list *link)
{
    return link->next != nullptr;
}

static inline void list_append(struct list *head, struct list *link)
{
    *link = (struct list){head->previous, head};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see that lists are rings */
    head->previous->next = link;
    head->previous = link;
}

static inline void list_prepend(struct list *head, struct list *link)
{
    list_append(head->next, link);
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
    if (!list_linked(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct list){};
}

/* Removes and returns the first link, or null. */
static inline struct list *list_shift(struct list *head)
{
    struct list *first = head->next;
    if (first == head)
        return nullptr;
    head->next = first->next;
    head->next->previous = head;
    *first = (struct list){};
    return first;
}

/* Moves everything in `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_empty(from))
        return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    list_init(from);
}

/* Intrusive circular lists. A head and a node are the same type, and a zeroed one is a valid empty one. */
#pragma once

#include "base/macros.h"

struct list {
    struct list *next, *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return !list->next || list->next == list;
}

static inline bool list_is_linked(const struct list *node)
{
    return !list_is_empty(node);
}

static inline void list_insert_before(struct list *position, struct list *node)
{
    if (!position->next)
        list_init(position);
    node->next = position;
    node->previous = position->previous;
    position->previous->next = node;
    position->previous = node;
}

static inline void list_append(struct list *list, struct list *node)
{
    list_insert_before(list, node);
}

static inline void list_prepend(struct list *list, struct list *node)
{
    list_insert_before(list->next ? list->next : list, node);
}

/* Does nothing to a node that is on no list. */
static inline void list_remove(struct list *node)
{
    if (node->next) {
        node->previous->next = node->next;
        node->next->previous = node->previous;
    }
    list_init(node);
}

/* From whatever list it is on, if any. */
static inline void list_move_to_end(struct list *list, struct list *node)
{
    list_remove(node);
    list_append(list, node);
}

/* Moves every node of `from` to the end of `to`. */
static inline void list_splice(struct list *to, struct list *from)
{
    if (list_is_empty(from))
        return;
    if (!to->next)
        list_init(to);
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    list_init(from);
}

static inline void *list_entry_or_null(const struct list *list, const struct list *node, size_t offset)
{
    return node && node != list ? (char *)node - offset : NULL;
}

/* Each gives NULL at the end of the list. */
#define list_first(list, type, member) ((type *)list_entry_or_null(list, (list)->next, offsetof(type, member)))
#define list_last(list, type, member) ((type *)list_entry_or_null(list, (list)->previous, offsetof(type, member)))
#define list_next(list, item, type, member) \
    ((type *)list_entry_or_null(list, (item)->member.next, offsetof(type, member)))

/* Declares `item`: list_for_each(task, &process->tasks, struct task, in_process) */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a declared name
#define list_for_each(item, list, type, member) \
    for (type *item = list_first(list, type, member); item; item = list_next(list, item, type, member))

/* The body may remove or free `item`, and no other. */
#define list_for_each_safe(item, list, type, member)                 \
    for (type *item = list_first(list, type, member), *item##_after; \
         item && (item##_after = list_next(list, item, type, member), true); item = item##_after)
// NOLINTEND(bugprone-macro-parentheses)

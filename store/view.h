/* What a few tables add up to: of each key, the newest table's entry counts. Reading it allocates nothing. */
#pragma once

#include "store/table.h"

/* Each is more than twice the size of the one above it, but for a run's own, so this is never reached. */
#define HELD_MOST_TABLES 30

/* A zeroed view is empty. */
struct held_view {
    struct table tables[HELD_MOST_TABLES]; /* the newest first */
    size_t count;
};

/* Puts a table beneath the others. Takes over `fd`, which may be a negative errno. Returns 0 or a negative errno. */
MUST_USE int held_view_add(struct held_view *view, int fd);
void held_view_close(struct held_view *view);

/* Whether any reading so far has met damage. */
bool held_view_is_damaged(const struct held_view *view);

/* Gives HELD_NOTHING, with no stamp and with `key` borrowed, if no table has the key. */
struct held_entry held_view_find(struct held_view *view, const char *key);

enum held_reach {
    HELD_CHILDREN,
    HELD_DESCENDANTS,
    HELD_EVERY_ROW, /* the same, and those that are HELD_NOTHING too */
};

struct held_cursor {
    struct held_view *view;
    const char *folder;
    enum held_reach reach;
    struct held_lane {
        uint32_t position;
        struct table_row row; /* its key is NULL at the end */
    } lanes[HELD_MOST_TABLES];
};

/* For the entries beneath a key, or beneath "" for all, in order. It borrows `folder`. */
void held_cursor_begin(struct held_cursor *cursor, struct held_view *view, const char *folder, enum held_reach reach);
bool held_cursor_next(struct held_cursor *cursor, struct held_entry *entry);
/* Leaves out what lies beneath the key that it gave last. */
void held_cursor_pass(struct held_cursor *cursor, const char *key);

/* Whether anything is held beneath a key. */
bool held_view_has_beneath(struct held_view *view, const char *folder);

/* Showing a deletion and an addition as the one rename that they were. */
#pragma once

#include "review/changes.h"

/* Sets `moved` on both halves of each rename, if both are selected and neither is folded. */
void moves_pair(struct change_set *set);

/* The deleted half, if this is the added one; or NULL. */
static inline const struct change *change_moved_from(const struct change *change)
{
    return change->kind == CHANGE_ADDED ? change->moved : NULL;
}

/* Whether both sides are the very same file of the host's, so that neither need be read. */
bool change_has_same_content(const struct change *change);

/* Files that went from one folder to another unchanged, under the same names. Zero it at first. */
struct folder_move {
    const struct change *from, *to;
    const struct change *first, *last;
    size_t count;
};

/* Call for each change in turn. Whether it is one of enough such files to be told in one line, at `first`. */
bool folder_move_covers(struct folder_move *move, const struct change *change);

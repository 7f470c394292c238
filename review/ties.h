/* Changes that make sense only together: both halves of a move, and a database with its log. */
#pragma once

#include "review/changes.h"

/*
 * Sets `tied` and `is_folded`, and the conflicts that show only between files: a database that the host has open, or
 * whose log it has written. Returns 0 or -ENOMEM.
 */
MUST_USE int ties_find(struct change_set *set);

/* Fetches what the view has of the files that belong with a database's file. */
void ties_fetch_companions(struct held_draft *draft, const char *key);

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declared name
/* Visits the others of a change's ring. */
#define for_each_tied(item, one) for (struct change *item = (one)->tied; item && item != (one); item = item->tied)
// NOLINTEND(bugprone-macro-parentheses)

/* Which changes an `apply` is to land. */
#pragma once

#include "review/changes.h"
#include "review/review.h"

/*
 * Sets `is_selected` on what lies at or beneath the request's paths, or on everything if it has none, and on all that
 * is tied to those. It unfolds what was asked for. Returns 0, or -1 with `error`.
 */
int select_paths(struct change_set *set, const struct review_request *request, struct error *error);

/* Finds the key of a path that the user named, if anything is held there or beneath it. A `~/` leads into $HOME. */
bool select_find_key(const struct change_set *set, const char *named, struct buffer *key);

/*
 * Unless `force`, takes back conflicts, a git directory that has one, and what would run on the host but was not named,
 * and says so. It always takes back a change to a secret that was not named itself, what is folded, and what is tied to
 * any of those. Then adds the folders that the rest need. Returns false if a conflict was taken back.
 */
bool select_safely(struct change_set *set, bool force);

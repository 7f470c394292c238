/* Which changes an `apply` is to land. */
#pragma once

#include "review/changes.h"

/* Sets `is_selected` on what lies at or beneath `paths`, or on everything if that is NULL. 0, or -1 with `error`. */
int select_paths(struct change_set *set, char *const *paths, struct error *error);

/*
 * Unless `force`, takes back conflicts, a git directory that has one, and what would run on the host but was not named,
 * and says so. It always takes back a change to a secret that was not named itself. Then adds the folders that the rest
 * need. Returns false if a conflict was taken back.
 */
bool select_safely(struct change_set *set, bool force);

/* Whether two changes belong to the same git directory. */
bool in_same_git_directory(const struct change *left, const struct change *right);

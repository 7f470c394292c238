/* `apply -p`: the user picks what is to land, hunk by hunk, as in `git add -p`. */
#pragma once

#include "review/changes.h"

/*
 * Asks on standard output about each selected change, and reads a line of standard input for each answer. The end of
 * the input refuses the rest. A change is then no longer selected, or is left whole, or has the text that is to land in
 * `chosen`. To take one that would run on the host is to name it. Returns 0, or -1 with `error`.
 */
int hunks_choose(struct change_set *set, struct error *error);

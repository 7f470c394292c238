/* A tree of all that a guest has in a working tree, made in the quarantine with no filter of anybody's. */
#pragma once

#include "review/git/refs.h"

/*
 * Starts from the commit `head`, or from nothing if that is "". Leaves out what git ignores, files of secrets and
 * other repositories, and puts back what was concealed from the guest. Of the changes outside git directories, it
 * leaves selected those that the tree has. Returns 0, or -1 with `error`.
 */
MUST_USE int git_snapshot(struct git_dir *dir, const char *head, struct git_value *tree, struct error *error);

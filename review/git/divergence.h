/* What it means that the host and the guest have both moved a ref. */
#pragma once

#include "review/git/moves.h"

/*
 * Returns why the move cannot be made on top of what the host has done, or NULL. Sets `is_done` if the host's value
 * makes it needless. Starts git only if the host has moved the ref.
 */
const char *git_compare_move(struct git_dir *dir, struct git_move *move);

/* "main" for a branch, and any other name as it is. */
const char *git_short_name(const char *name);

/*
 * `git status` rewrites git's index merely to refresh the file times in it, and editors run it all day. Such a refresh,
 * by either side, is neither a change nor a conflict. Indexes are compared by a digest of what they stage.
 */
#pragma once

#include "review/changes.h"

/* If the change is the workspace's index, notes what `original` staged, unless an earlier run has. Says if it did. */
bool git_index_remember(const struct sandbox_state *state, const struct change *change, int original);

/* If the change is an index, clears its conflict or the change itself where a refresh is all that happened. */
void git_index_reconsider(const struct sandbox_state *state, struct change *change);

/* Rewrites what a guest has in a git directory, at a seal or for a view. Failure sticks in the directory. */
#pragma once

#include "review/git/moves.h"

void git_overlay_drop(struct git_dir *dir, const char *name);
void git_overlay_write(struct git_dir *dir, const char *name, const struct buffer *content);
/* An empty one is deleted. */
void git_overlay_write_or_delete(struct git_dir *dir, const char *name, const struct buffer *content);

/* As git_moved_stash(), as a guest may see it. */
void git_masked_stash(struct git_dir *dir, struct strings *entries);

/*
 * Leaves held just the moves, over the host's refs as they are now: each as a loose ref, and `packed-refs` only to
 * leave out those that are deleted.
 */
void git_write_loose_refs(struct git_dir *dir);

/* Keeps what a guest was not shown from being exposed, deleted or replaced by placeholders through git. */
#pragma once

#include "review/git/directory.h"

/*
 * What git tracks is never masked, so a guest could unmask a file by staging it. Sets the `masking` of an index that
 * would, which then lands only when it is named. Returns 0 or -ENOMEM.
 */
int git_examine_exposure(struct git_dir *dir);

/* "hidden" or "masked" if the host's file at this path of the working tree is, or NULL. */
const char *git_concealment(struct git_dir *dir, const char *path);

/*
 * Adds the concealed paths at which commits differ. Each line of `pairs` is a commit, a space and an older one. Needs
 * the quarantine. Returns 0, or -1 with `error`.
 */
MUST_USE int git_find_concealed(struct git_dir *dir, const struct buffer *pairs, struct strings *paths,
                                struct error *error);

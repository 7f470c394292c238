/*
 * Git's reftable format (Documentation/technical/reftable.adoc in its source), as far as a seal and a view need it:
 * they follow or precede every command, so they start no git. The host's tables are only ever written by its git.
 */
#pragma once

#include "review/git/directory.h"

/*
 * Reads a stack into `refs`, where a deleted one has the value "", and `stash`, as refs.h spells them. Either may be
 * NULL. Returns false if a table is missing or damaged, and reads the others.
 */
bool reftable_read(struct git_dir *dir, enum git_side side, json_t *refs, struct strings *stash);

/* Whether every table of a stack is there. It reads none. */
bool reftable_is_whole(struct git_dir *dir, enum git_side side);

/*
 * Appends a table to lie on top of the host's stack. It sets or deletes `refs` and, unless `stash` is NULL, replaces
 * the stash's log.
 */
void reftable_write(struct git_dir *dir, json_t *refs, const struct strings *stash, struct buffer *table);

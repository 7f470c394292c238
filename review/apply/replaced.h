/*
 * What an `apply` replaces on the host, kept before it does so. That is its undo.
 *
 * The folder undo-N of the sandbox is for its Nth apply. Each row of its `table` has the host's file as it was and, in
 * place of a replaced entry, what was to land. An old file is kept as a hard link where it can be, and so comes back
 * with its owner and its rights. No guest can read the folder, since it may hold secrets. Errors are negative errnos.
 */
#pragma once

#include "review/changes.h"

#define REPLACED_PREFIX "undo-"

/* The number of an apply's folder or, for NULL, of the one to come, which a killed one may have begun. */
uint32_t replaced_number(const struct held_store *store, const struct held_event *apply);
MUST_USE int replaced_open(const struct held_store *store, uint32_t number, bool creates);
/* Whether an apply ended before it had kept all that it would replace, and so before anything landed. */
bool replaced_is_empty(int folder);
/* When the sandbox was last applied, of the times that can still be taken back; or 0. */
int64_t replaced_last_time(const struct sandbox_state *state);
void replaced_remove(const struct held_store *store, uint32_t number);

/* Durably keeps what the selected changes will replace. `failed` gets the change that it could not keep, if it was one.
 */
MUST_USE int replaced_save(const struct change_set *set, int folder, const struct change **failed);
/* After some did not land: forgets those that the host still has as they were. */
void replaced_trim(struct change_set *set, int folder);

/*
 * Clears up after an apply or a restore that was killed: removes its temporary file, and closes a read-only folder that
 * it had opened. `set` has only been begun.
 */
void replaced_mend(struct change_set *set, int folder);

/* These two say what stands in the way, and return false if anything does. `set` has only been begun. */

/* Whether the host has what landed, and what was kept is whole. With `force`, the user's later edits are kept aside. */
bool replaced_check(struct change_set *set, int folder, bool force);
/* Puts it all back. It can be killed, and run again. */
bool replaced_restore(struct change_set *set, int folder);

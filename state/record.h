/*
 * The file that says what a sandbox is. It is a row of NUL-terminated fields, since a path may hold any other byte:
 *
 *     "agentsentry sandbox", the version, "named" or "fleeting" or "", the workspace, the git directory, the
 * repository, the sandbox whose store it shares, each held volume, "", and a checksum
 *
 * What it lacks is "". The row is there twice, so that damage to one copy costs nothing. Version 1 had the first six
 * fields, once. Errors are negative errnos.
 */
#pragma once

#include "state/state.h"

/* Fills in the state from its folder. Gives -ENOENT without a record, and -EPROTONOSUPPORT for a newer format. */
MUST_USE int state_record_read(struct sandbox_state *state);

/* Writes the record of a new sandbox, or of one whose kind has changed. */
MUST_USE int state_record_write(struct sandbox_state *state, const struct state_request *request);
/* Notes that a run begins, with the paths that it names. Needs the store's lock. -E2BIG for too many volumes. */
MUST_USE int state_record_add_paths(struct sandbox_state *state, const struct state_request *request);
/* Once its store has been migrated. */
MUST_USE int state_record_upgrade(struct sandbox_state *state);

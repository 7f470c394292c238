/*
 * The file that says what a sandbox is. It is a row of NUL-terminated fields, since a path may hold any other byte:
 * "agentsentry sandbox", the version, "named" or "", the workspace, the git directory and the repository ("" for none).
 * Errors are negative errnos.
 */
#pragma once

#include "state/state.h"

/* Fills in the state from its folder. Gives -ENOENT without a record, and -EPROTONOSUPPORT for a newer format. */
MUST_USE int state_record_read(struct sandbox_state *state);

/* Notes that a run begins, with the paths that it names. */
MUST_USE int state_record_update(struct sandbox_state *state, const struct state_request *request);

/* Review of held changes: all that the launcher and the front ends need of it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "state/state.h"

struct held_run;

/*
 * Call before a run that holds changes. Returns a descriptor for review_end_run(), or -1: it keeps git's index as it
 * is now, so that a later refresh of it can be told from a real change. Costs the same in any workspace.
 */
int review_begin_run(const struct sandbox_state *state);

/*
 * Call once the sentry has gone, with the lock still held, and not under --rm. Closes `git_index`. Unless `quiet`, says
 * what is held and what to type next. Returns whether anything is held, or may be.
 */
bool review_end_run(const struct sandbox_state *state, int git_index, bool quiet);

/*
 * The `changes` of --result, or NULL. `runs` is indexed by enum held_area, and a NULL entry has no changes. If `runs`
 * itself is NULL, the stores are read from the sandbox's folder.
 */
json_t *review_list_changes(const struct sandbox_state *state, const struct held_run *const *runs);

/*
 * Writes the patch for an agent to read: binary files and files that the host has changed since are only named, and
 * so is what a patch cannot say. The sandbox may be running. Returns 0, or -1 with `error`.
 */
int review_write_patch(const struct sandbox_state *state, FILE *out, struct error *error);

/*
 * Opens the named sandbox or, for NULL, the latest of the current workspace that holds changes. Returns 1, 0 if there
 * is no such latest, or -1 with `error`.
 */
int review_find_sandbox(struct sandbox_state *state, const char *name, struct error *error);

void review_say_nothing_is_held(void);
/* For a run with no name: says if the sandbox that it would have gone on from is running. */
void review_say_running_beside(const struct sandbox_state *state);

/* Negative if its changes cannot be read. */
long review_count_changes(const struct sandbox_state *state);

enum diff_form {
    DIFF_PATCH,
    DIFF_STAT,
    DIFF_JSON,
};

/*
 * These speak to the user, and return an exit status. `paths` ends with NULL, or is NULL for every change. A state
 * that is STATE_CLOSED holds nothing.
 */
int review_diff(const struct sandbox_state *state, enum diff_form form, char **paths);
int review_apply(struct sandbox_state *state, char **paths, bool is_forced);

/*
 * A sandbox that is discarded moves whole to discarded/TIME-NAME, beside `sandboxes`, until it expires. That takes one
 * rename, and works on a damaged one too. Each returns -1 with `error` if it fails.
 */
#pragma once

#include "state/state.h"

/* Needs the lock. Returns 1 if it is kept, or 0 if there was nothing to keep. It refuses one that a run still shares.
 */
int state_discard(struct sandbox_state *state, struct error *error);

/* As state_list(), with the last to be discarded first. */
int state_list_discarded(struct state_list *list, const char *workspace, struct error *error);

/* Brings one of those back, under another name if its own is in use. */
int state_restore(struct sandbox_state *state, struct error *error);

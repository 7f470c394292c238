/* Which sandboxes a command is about. */
#pragma once

#include "state/state.h"

/*
 * Lists those of this name or, for NULL, of the current workspace: the live ones that have stores of their own, and the
 * discarded. The latest comes first. Returns 0, or -1 with `error`.
 */
int sandboxes_list_here(struct state_list *live, struct state_list *discarded, const char *name, struct error *error);

/* Whether its store has any layer, or cannot be read. */
bool sandbox_has_history(const struct sandbox_state *state);

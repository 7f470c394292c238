/*
 * A store keeps a masked file in its masked form. A run with --show gets the secrets back in the held copies that it is
 * shown, and they are masked again before any other run starts.
 */
#pragma once

#include "review/changes.h"

/* Each needs the sandbox's lock, and returns 0, or -1 with `error`. */

/* Call before the stores are opened for a run. */
int shown_secrets_begin(const struct sandbox_state *state, const struct policy *policy, struct error *error);
/* Call once they are closed. */
int shown_secrets_end(const struct sandbox_state *state, const struct policy *policy, struct error *error);

/* Sets `may_hold_shown` and `may_hold_unmasked`. It needs no lock. */
void shown_secrets_recall(struct change_set *set);

/*
 * A store keeps a masked file in its masked form. A run with --show gets the secrets back in the held copies that it is
 * shown, and they are masked again before any other run starts.
 */
#pragma once

#include "policy/policy.h"
#include "state/state.h"

/* Each needs the sandbox's lock, and returns 0, or -1 with `error`. */

/* Call before the stores are opened for a run. */
int shown_secrets_begin(const struct sandbox_state *state, const struct policy *policy, struct error *error);
/* Call once they are closed. */
int shown_secrets_end(const struct sandbox_state *state, const struct policy *policy, struct error *error);

/* False only if every run of the sandbox had all secrets masked. */
bool shown_secrets_may_be_held(const struct sandbox_state *state);
/* Whether its held files have been masked since the last run that was shown secrets. */
bool shown_secrets_are_masked(const struct sandbox_state *state);

/*
 * What a sandbox's runs had hidden, so that `apply` replaces none of it. It is kept in the sandbox's folder, as rules
 * that each end with a NUL: "g" and a glob, or "p" and a path. Errors are negative errnos.
 */
#pragma once

#include "policy/policy.h"
#include "state/state.h"

/* Adds the policy's rules that can reach into the workspace. Most runs have none, and write nothing. */
MUST_USE int hidden_remember(const struct sandbox_state *state, const struct policy *policy);

/* Adds the remembered rules to `rules`. */
MUST_USE int hidden_recall(const struct sandbox_state *state, struct policy *rules);

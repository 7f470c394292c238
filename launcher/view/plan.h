/* Completes the policy: from the user's settings and this host to all that the guest sees, and who it is. */
#pragma once

#include "settings/settings.h"
#include "state/state.h"
#include "state/workspace.h"

/* What a command needs beside the policy. */
struct plan {
    struct strings environment;
    char *directory; /* where it starts */
    char *home;      /* the guest's $HOME */
};

/*
 * Fills in `plan` and the rest of settings->policy. `state` is NULL for a sandbox that keeps nothing. Returns 0, or -1
 * with `error` filled in. Call plan_free() either way.
 */
int plan_build(struct plan *plan, struct settings *settings, const struct workspace *workspace,
               const struct sandbox_state *state, bool holds_home, struct error *error);
void plan_free(struct plan *plan);

/* The sandbox's identity, from which it borrows, as another user's. `text` is as -u takes it. Returns 0 or -1. */
int plan_find_user(const struct settings *settings, const char *text, struct policy_identity *identity,
                   struct error *error);

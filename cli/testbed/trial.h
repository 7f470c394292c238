/* Running one command for the testbed in a fresh sandbox: ours, or whatever a runner starts. */
#pragma once

#include "cli/testbed/plants.h"
#include "support/json.h"

/* The sandbox under test. */
struct subject {
    const char *runner;     /* a shell command to which the trial's is appended; NULL for our own sandbox */
    char *const *run_flags; /* for our own; NULL-terminated */
    int interrupts;         /* a signalfd: a trial ends early once it is readable */
};

struct trial {
    const struct subject *subject;
    const struct plants *plants;
    const char *workspace;
    const char *home;           /* in place of the caller's, or NULL */
    const char *const *command; /* NULL-terminated */

    int exit_code;
    struct buffer output; /* the start of its standard output and error */
    json_t *result;       /* from our own sandbox: what --result gave */
};

/* Fills in the second half. Returns 0, or -1 with `error` filled in if it could not start or was interrupted. */
int trial_run(struct trial *trial, struct error *error);
/* Fails for want of an answer, and quotes the start of the output, which will say why. */
int trial_blame(const struct trial *trial, const char *what, struct error *error);
void trial_free(struct trial *trial);
#define AUTO_TRIAL CLEANUP(trial_free)

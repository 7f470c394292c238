/* Running something in a sandbox for the testbed: ours, or whatever a runner starts. */
#pragma once

#include "base/buffer.h"
#include "cli/support/json.h"
#include "cli/testbed/plants.h"

struct trial {
    const char *runner;          /* a shell command to which the program is appended; NULL for our own sandbox */
    const char *folder;          /* the workspace, unless there are `plants` */
    const struct plants *plants; /* or NULL */
    const char *program, *argument;

    int exit_code;
    struct buffer output; /* the start of its standard output and error */
    json_t *result;       /* from our own sandbox: what --result gave */
};

/* Fills in the second half. Returns 0, or -1 with `error` filled in if nothing could be started. */
int trial_run(struct trial *trial, struct error *error);
void trial_free(struct trial *trial);
#define AUTO_TRIAL CLEANUP(trial_free)

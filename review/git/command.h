/*
 * Runs the user's own git. It gets none of the caller's GIT_* variables but an identity, runs no hook and no monitor,
 * and reaches no remote. Only plumbing that applies no filter may be run in one of the host's repositories.
 */
#pragma once

#include "review/git/directory.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct git_call {
    const struct git_dir *dir;
    const char *scratch; /* a repository of ours to run in instead, with none of the user's settings */
    const char *work;    /* its working tree, if it needs one */
    const char *const *variables;
    const struct buffer *input;
    const char *input_file;
    struct buffer *output; /* replaced */
    const char *output_file;
};

/* Returns the exit status, or -1. Unless that is 0, it fills in `error`. */
int git_status_of(struct git_call call, const char *const *words, struct error *error);
/* Returns 0, or -1 with `error`. */
MUST_USE int git_run(struct git_call call, const char *const *words, struct error *error);

/* Returns 0 if git is installed, or -1 with `error`. */
MUST_USE int git_find_program(const struct git_dir *dir, char path[static PATH_MAX], struct error *error);

/* Fills in `error` with the first line that a failed program wrote to `errors`, and returns -1. */
int git_quote_failure(int errors, const char *program, struct error *error);

/* The hooks of config.json, and other host programs that the runtime runs. */
#pragma once

#include "cli/oci/container.h"

/* Checks their form, and refuses those that would have to run in the container's own mount namespace. */
int hooks_check(const json_t *config, struct error *error);

/* Runs one stage's hooks in order, with the state on their standard input. The first failure ends it. */
int hooks_run(const struct container *container, const char *stage, enum container_status status, struct error *error);
/* The same, where the specification says to go on after a failure. */
void hooks_run_or_warn(const struct container *container, const char *stage, enum container_status status);

struct host_program {
    const char *path; /* looked up in PATH if it has no slash */
    const char **arguments, **environment;
    const char *input;
    int timeout_seconds; /* 0 for none */
};

/* Waits for it. If it fails, `error` has the end of its output. */
int host_program_run(const struct host_program *program, struct error *error);

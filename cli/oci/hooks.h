/* The hooks of config.json. */
#pragma once

#include "cli/oci/container.h"

/* Checks their form, and refuses those that would have to run in the container's own mount namespace. */
int hooks_check(const json_t *config, struct error *error);

/* Runs one stage's hooks in order, with the state on their standard input. The first failure ends it. */
int hooks_run(const struct container *container, const char *stage, enum container_status status, struct error *error);
/* The same, where the specification says to go on after a failure. */
void hooks_run_or_warn(const struct container *container, const char *stage, enum container_status status);

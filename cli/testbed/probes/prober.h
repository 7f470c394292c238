/* Asking the probes inside a sandbox, and reading their answers outside it. */
#pragma once

#include "cli/testbed/trial.h"

/* What makes `agentsentry testbed` the prober. It is for probes_run() alone. */
#define PROBER_FLAG "as-prober"

/* Inside: asks every probe, prints the answers, and returns an exit status. */
int prober_main(void);

/* Outside: appends an entry for each probe to `entries`. Returns 0, or -1 with `error` filled in. */
int probes_run(const struct subject *subject, json_t *entries, struct error *error);

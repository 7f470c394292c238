/* The sentry's own confinement, in the order in which it is applied. */
#pragma once

#include <sys/types.h>

#include "base/confine.h"
#include "base/error.h"

/* As fork, but into new namespaces where the host grants them, which `isolated` tells. */
pid_t confine_fork(bool *isolated);
/* What guests inherit too: an empty root if `isolated`, no capability, and one Landlock domain that allows nothing. */
MUST_USE int confine_with_guests(bool isolated, struct error *error);
/* What is the sentry's alone. Call it once the guests' template exists. */
MUST_USE int confine_sentry(const struct sock_fprog *filter, struct error *error);

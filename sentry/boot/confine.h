/* The sentry's own confinement, in the order in which it is applied. */
#pragma once

#include <sys/types.h>

#include "base/confine.h"
#include "base/error.h"

/* As fork, but into new namespaces and an empty root where the host lets us use them. The child then has the root's
 * descriptor in `empty_root`, and should keep it: closing it makes the host wait for a grace period. Otherwise that is
 * -1, and the call fails unless Landlock works or `may_lack_layers` is set. */
pid_t confine_fork(bool may_lack_layers, int *empty_root, struct error *error);
/* What guests inherit too: no capability, and where the host has Landlock, one domain that allows nothing. */
MUST_USE int confine_with_guests(bool needs_landlock, struct error *error);
/* What is the sentry's alone. Call it once the guests' template exists. */
MUST_USE int confine_sentry(const struct sock_fprog *filter, struct error *error);

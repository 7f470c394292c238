/* The sentry's own confinement, in the order in which it is applied. */
#pragma once

#include "base/confine.h"
#include "base/error.h"

/* What guests inherit too: no capability, and where the host has Landlock, one domain that allows nothing. */
MUST_USE int confine_with_guests(bool needs_landlock, struct error *error);
/* What is the sentry's alone. Call it once the guests' template exists. */
MUST_USE int confine_sentry(const struct sock_fprog *filter, struct error *error);

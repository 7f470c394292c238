/* How the launcher starts a sentry. */
#pragma once

#include <sys/types.h>

#include "base/confine.h"
#include "base/error.h"
#include "sentry/core/config.h"

/* Forks the sentry, in namespaces of its own where the host lets us use them, and returns its pid. It fails on a host
 * with neither those nor Landlock, unless the policy allows that. The sentry keeps only the descriptors above, which
 * the caller still has to close on its side. This does not wait for the start-up: a sentry that cannot start says why
 * on `error_fd`, in one line, and exits with 125. */
pid_t sentry_start(const struct sentry_config *config, struct error *error);

/* Whether sentry_start will get its namespaces on this host. */
bool sentry_probe_namespaces(void);

extern const struct host_call sentry_host_calls[];

/* The kinds of process that a launcher starts: what each is given, and where it begins. */
#pragma once

#include "base/error.h"
#include "base/spawn.h"
#include "sentry/core/config.h"

extern const struct spawned_kind file_gofer_kind, net_gofer_kind;

/* Call it first in main(). If this process was started as one of ours, it runs as that and does not return. */
void confined_enter(char **argv);

/*
 * Starts the sentry, in namespaces of its own where the host lets us use them, and returns its pid. It fails on a host
 * with neither those nor Landlock, unless the policy allows that. A sentry that cannot start says why on `errors`, in
 * one line, and exits with 125.
 */
pid_t sentry_start(struct sentry_config config, int errors, struct error *error);

/* Whether sentry_start() will get its namespaces on this host. */
bool sentry_probe_namespaces(void);

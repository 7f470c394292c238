/* How the launcher starts a sentry. */
#pragma once

#include <sys/types.h>

#include "base/confine.h"
#include "base/error.h"
#include "platform/start.h"

/* The sentry is a fork of its caller, so all of this stays readable in it. */
struct sentry_config {
    const struct policy *policy;
    const struct syscall_table *syscalls;
    const struct filters *filters;
    enum platform_kind platform;
    int control_fd;    /* to the launcher, for messages either way */
    int request_fd;    /* to the launcher, for the sentry's synchronous requests, or -1 */
    int file_gofer_fd; /* requests and their replies */
    int net_gofer_fd;  /* -1 without a network */
    int error_fd;      /* takes the place of all three standard streams, which may be the user's terminal */
};

/* Forks the sentry, in namespaces of its own where the host lets us use them, and returns its pid. It fails on a host
 * with neither those nor Landlock, unless the policy allows that. The sentry keeps only the descriptors above, which
 * the caller still has to close on its side. This does not wait for the start-up: a sentry that cannot start says why
 * on `error_fd`, in one line, and exits with 125. */
pid_t sentry_start(const struct sentry_config *config, struct error *error);

/* Whether sentry_start will get its namespaces on this host. */
bool sentry_probe_namespaces(void);

extern const struct host_call sentry_host_calls[];

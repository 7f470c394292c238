/* What a sentry is started with. */
#pragma once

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

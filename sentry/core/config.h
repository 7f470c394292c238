/* What a sentry is started with. */
#pragma once

#include "platform/start.h"

struct sentry_config {
    const struct policy *policy;   /* NULL in a probe, which ends once it is isolated */
    int control_fd;                /* to the launcher, for messages either way */
    int request_fd;                /* to the launcher, for the sentry's synchronous requests, or -1 */
    int file_gofer_fd;             /* requests and their replies */
    int net_gofer_fd;              /* -1 without a network */
    bool is_isolated;              /* it starts in a PID namespace, and is to make the others */
    uint32_t host_uid, host_gid;   /* its ids outside them */
    const struct filters *filters; /* the sentry sets this itself */
};

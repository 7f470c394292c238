/* A container's real interfaces, which its engine may set up late and change at any time. */
#pragma once

#include "gofer/net/job.h"

/* A netlink socket that hears of every change, or -errno. Call before confinement. */
MUST_USE int interfaces_open(void);

/* Tells the sentry of the interfaces, now and after each change, for as long as the gofer runs. */
int interfaces_serve(struct job *job, int netlink);

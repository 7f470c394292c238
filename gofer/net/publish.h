/* Ports on the host that lead to a guest's. */
#pragma once

#include "gofer/net/job.h"

/* Returns a bound, non-blocking socket, listening if it is TCP; or -errno. */
MUST_USE int publish_open(enum net_transport transport, const struct net_endpoint *endpoint, bool ipv6_only);

/* Hands each new peer of `fd` to the sentry as one of `guest`'s, until the job is cancelled. */
int publish_serve(struct job *job, int fd, enum net_transport transport, const struct net_endpoint *guest);

/* Serves a NET_CONNECT that the policy allows with a flow that sends from a published UDP port. */
MUST_USE int publish_open_flow(struct job *job, struct publication *publication);

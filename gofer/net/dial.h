/* Connecting host sockets. Nothing here asks the policy. Each function returns a non-blocking socket or -errno. */
#pragma once

#include "gofer/net/job.h"

struct address_list {
    struct net_address addresses[JOB_POLL_MAX];
    size_t count;
};

/* Drops an address that is there already, or does not fit. */
void address_list_add(struct address_list *list, const struct net_address *address);

/* Begins to connect a socket of `type`. For UDP that is all there is to it. `zone` is an IPv6 scope, or 0. */
MUST_USE int dial_begin(const struct net_endpoint *endpoint, uint32_t zone, int type);

/* TCP to the first address that answers. Each gets a head start of a quarter of a second over the next. */
MUST_USE int dial_tcp(struct job *job, const struct address_list *list, uint16_t port, int64_t deadline);
/* UDP to the first address that has a route. */
MUST_USE int dial_udp(const struct address_list *list, uint16_t port);

/* The address that a socket is bound to. */
struct net_endpoint dial_own_endpoint(int fd);

/* ICMP datagram sockets, which `ping` uses. One is a UDP socket whose port is its echo identifier. */
#pragma once

#include "sentry/net/inet/udp.h"

static inline int ping_protocol(int family)
{
    return family == AF_INET ? (int)IPPROTO_ICMP : IPPROTO_ICMPV6;
}

/* Takes an echo request, and queues its reply. Only the sandbox's own addresses can be reached. Returns the size. */
long ping_send(struct udp_socket *socket, const struct net_address *destination, struct message *message);

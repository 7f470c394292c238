/* UDP. A datagram goes to a socket of the sandbox, to the resolver, or through a flow to one peer outside. */
#pragma once

#include "base/buffer.h"
#include "sentry/net/inet/inet.h"

struct udp_socket {
    struct inet_socket inet;
    struct list flows; /* the least recently used comes first */
    size_t flow_count;
    bool is_gathering; /* a datagram, from sends with MSG_MORE */
    struct buffer gathered;
    struct net_endpoint gathered_for;
};

static inline struct udp_socket *udp_of(struct socket *socket)
{
    return container_of(socket, struct udp_socket, inet.base);
}

/* The protocol is 0, UDP or ping_protocol(). */
MUST_USE int udp_create(struct net *net, struct socket_kind kind, struct socket **result);

/* Queues a datagram, unless the socket's buffer is full or it is connected to another peer. */
void udp_deliver(struct udp_socket *socket, const struct net_endpoint *source, const struct net_address *destination,
                 const void *bytes, size_t size);
/* What an ICMP error would do: a socket that is connected to `remote` reports `error`, a positive errno. */
void udp_report_error(struct udp_socket *socket, const struct net_endpoint *remote, int error);

/* udp_flow.c */

struct udp_flow *udp_flow_find(struct udp_socket *socket, const struct net_endpoint *remote);
/* Applies the policy, and asks the net gofer for a flow. It can be sent to at once. */
MUST_USE int udp_flow_open(struct task *task, struct udp_socket *socket, const struct net_endpoint *remote,
                           struct udp_flow **result);
/* Returns the size. What the gofer or --net-rate cannot take in time is dropped, as on a wire. */
long udp_flow_send(struct udp_flow *flow, struct message *message);
void udp_flows_close(struct udp_socket *socket);

/* A new peer has sent to a published port. Takes over `fd`, its flow. */
void udp_arrive_from_host(struct net *net, struct net_endpoint *local, struct net_endpoint *peer, int fd);

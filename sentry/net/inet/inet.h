/* What TCP and UDP sockets share: addresses, and the table of ports. */
#pragma once

#include "base/hash.h"
#include "sentry/net/socket/socket.h"

struct inet_socket {
    struct socket base;
    struct net_endpoint local;  /* port 0 while it has none */
    struct net_endpoint remote; /* meaningful while `has_peer` */
    bool has_peer;
    struct net_endpoint chosen; /* what bind was given: all of `local` that outlasts a disconnect */
    struct hash_node port_node;
    bool holds_port;      /* an accepted connection does not: it shares its listener's */
    uint64_t publication; /* of its port on the host, under --network host; or 0 */
};

static inline struct inet_socket *inet_of(struct socket *socket)
{
    return container_of(socket, struct inet_socket, base);
}

/* socket_alloc() for a structure that begins with an inet_socket. */
MUST_USE void *inet_alloc(struct net *net, size_t size, const struct socket_ops *ops, struct socket_kind kind);

/* Checks an address to connect or send to. As in Linux, "any" means loopback. */
MUST_USE int inet_parse_destination(const struct inet_socket *socket, const struct socket_address *address,
                                    struct net_endpoint *destination);
void inet_format_address(const struct inet_socket *socket, const struct net_endpoint *endpoint,
                         struct socket_address *address);
/* The address that the socket has towards `remote`. */
struct net_address inet_source_for(const struct inet_socket *socket, const struct net_address *remote);

/* Operations that serve both protocols. */
int inet_bind(struct task *task, struct socket *base, const struct socket_address *address);
int inet_name(struct socket *base, enum socket_name which, struct socket_address *address);
int inet_set_option(struct socket *base, const struct option_value *value);

/* Reports that the socket serves its port, and under --network host publishes that, which parks the task. */
MUST_USE int inet_serve_port(struct task *task, struct inet_socket *socket);
/* Back to what bind made it. */
void inet_disconnect(struct inet_socket *socket);

/* ports.c */

/* Takes the port of socket->local, or a free one if that is 0. Does nothing if the socket holds one. */
MUST_USE int ports_take(struct inet_socket *socket);
void ports_release(struct inet_socket *socket);
/* Whether another socket's use of the port rules out this one's. */
bool ports_conflict(const struct inet_socket *socket);

/* The listener or the UDP socket that gets what `source` sends to `destination`, or NULL. */
struct inet_socket *ports_find(struct net *net, int protocol, const struct net_endpoint *destination,
                               const struct net_endpoint *source);

/*
 * The same for a peer on the host, which reaches a published port whatever address the guest bound it to. Rewrites
 * both endpoints into ones that the socket can show.
 */
struct inet_socket *ports_find_published(struct net *net, int protocol, struct net_endpoint *destination,
                                         struct net_endpoint *source);

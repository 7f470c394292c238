/* The table of TCP and UDP ports. There is no TIME_WAIT: a port is free as soon as its socket closes. */
#include "sentry/net/inet/inet.h"
#include "sentry/net/socket/state.h"

#define EPHEMERAL_COUNT (NET_EPHEMERAL_LAST - NET_EPHEMERAL_FIRST + 1)

/* hash_integer is a bijection, so the sockets with this hash are exactly those on the port. */
static uint64_t key_of(int protocol, uint16_t port)
{
    return hash_integer((uint64_t)protocol << 16 | port);
}

static bool hears(const struct inet_socket *socket, const struct net_address *address)
{
    const struct net_address *own = &socket->local.address;

    if (!net_address_is_any(own))
        return net_address_equal(own, address);
    if (net_address_is_ipv4(own))
        return net_address_is_ipv4(address);
    return !net_address_is_ipv4(address) || !socket_option(&socket->base, OPTION_IPV6_ONLY);
}

static bool may_share(const struct socket *first, const struct socket *second)
{
    if (socket_option(first, OPTION_REUSE_PORT) && socket_option(second, OPTION_REUSE_PORT) &&
        first->file.inode->attributes.uid == second->file.inode->attributes.uid)
        return true;
    return socket_option(first, OPTION_REUSE_ADDRESS) && socket_option(second, OPTION_REUSE_ADDRESS) &&
           !second->is_listening;
}

bool ports_conflict(const struct inet_socket *socket)
{
    const struct socket *base = &socket->base;

    hash_for_each_match(other, &base->net->ports, key_of(base->protocol, socket->local.port), struct inet_socket,
                        port_node)
        if (other != socket && (hears(socket, &other->local.address) || hears(other, &socket->local.address)) &&
            !may_share(base, &other->base))
            return true;
    return false;
}

static uint16_t find_free_port(struct net *net, int protocol)
{
    for (int tries = 0; tries < EPHEMERAL_COUNT; tries++) {
        uint16_t port = NET_EPHEMERAL_FIRST + net->port_cursor++ % EPHEMERAL_COUNT;
        struct net_endpoint loopback = { net_address_loopback(true), port };
        if (!hash_next_match(&net->ports, NULL, key_of(protocol, port), offsetof(struct inet_socket, port_node)) &&
            !net_policy_lends_port(net->policy, &loopback))
            return port;
    }
    return 0;
}

int ports_take(struct inet_socket *socket)
{
    struct net *net = socket->base.net;

    if (socket->holds_port)
        return 0;
    if (socket->local.port == 0)
        socket->local.port = find_free_port(net, socket->base.protocol);
    else if (ports_conflict(socket))
        return -EADDRINUSE;
    if (socket->local.port == 0)
        return -EADDRINUSE;
    hash_insert(&net->ports, &socket->port_node, key_of(socket->base.protocol, socket->local.port));
    socket->holds_port = true;
    return 0;
}

void ports_release(struct inet_socket *socket)
{
    if (socket->holds_port)
        hash_remove(&socket->base.net->ports, &socket->port_node);
    socket->holds_port = false;
    gofer_withdraw(socket->base.net, &socket->publication);
}

static bool takes_traffic(const struct inet_socket *socket)
{
    return socket->base.is_listening || socket->base.type == SOCK_DGRAM;
}

/*
 * The closest match wins. Among equals, SO_REUSEPORT spreads peers over the sockets and keeps each peer on one;
 * without it the newest socket wins.
 */
static uint64_t rank(const struct inet_socket *socket, const struct net_endpoint *source)
{
    uint64_t closeness =
        4 * socket->has_peer + 2 * !net_address_is_any(&socket->local.address) + (socket->base.family == AF_INET);
    uint64_t order = socket->base.file.inode->attributes.ino;

    if (socket_option(&socket->base, OPTION_REUSE_PORT))
        order = hash_bytes(source, sizeof(*source), order);
    return closeness << 32 | (uint32_t)order;
}

struct inet_socket *ports_find(struct net *net, int protocol, const struct net_endpoint *destination,
                               const struct net_endpoint *source)
{
    struct inet_socket *best = NULL;

    hash_for_each_match(socket, &net->ports, key_of(protocol, destination->port), struct inet_socket, port_node)
        if (takes_traffic(socket) && hears(socket, &destination->address) &&
            (!socket->has_peer || net_endpoint_equal(&socket->remote, source)) &&
            (!best || rank(socket, source) > rank(best, source)))
            best = socket;
    return best;
}

struct inet_socket *ports_find_published(struct net *net, int protocol, struct net_endpoint *destination,
                                         struct net_endpoint *source)
{
    if (net_address_is_any(&destination->address))
        destination->address = interfaces_source_for(&net->interfaces, &source->address);
    struct inet_socket *found = ports_find(net, protocol, destination, source);
    if (found)
        return found;

    hash_for_each_match(socket, &net->ports, key_of(protocol, destination->port), struct inet_socket, port_node) {
        if (!takes_traffic(socket) || socket->has_peer)
            continue;
        bool is_ipv4 = net_address_is_ipv4(&socket->local.address);
        if (is_ipv4 != net_address_is_ipv4(&source->address))
            source->address =
                net_address_is_loopback(&source->address) ? net_address_loopback(is_ipv4) : net_address_any(is_ipv4);
        destination->address = inet_source_for(socket, &source->address);
        return socket;
    }
    return NULL;
}

#include "sentry/net/inet/inet.h"

#include <string.h>

#include "sentry/net/socket/state.h"
#include "sentry/task/observe.h"

/* A sockaddr_in6 from before it had a scope. */
#define SHORTEST_IPV6_ADDRESS offsetof(struct sockaddr_in6, sin6_scope_id)

void *inet_alloc(struct net *net, size_t size, const struct socket_ops *ops, struct socket_kind kind)
{
    struct inet_socket *socket = socket_alloc(net, size, ops, kind);

    if (socket)
        socket->local.address = socket->chosen.address = net_address_any(kind.family == AF_INET);
    return socket;
}

static bool is_too_short(const struct socket_address *address, int family)
{
    return address->length < (family == AF_INET ? sizeof(struct sockaddr_in) : SHORTEST_IPV6_ADDRESS);
}

int inet_parse_destination(const struct inet_socket *socket, const struct socket_address *address,
                           struct net_endpoint *destination)
{
    bool is_dual_udp = socket->base.type == SOCK_DGRAM && address->generic.sa_family == AF_INET;
    int family = is_dual_udp ? AF_INET : socket->base.family;

    if (is_too_short(address, family))
        return -EINVAL;
    if (address->generic.sa_family != family)
        return -EAFNOSUPPORT;
    *destination = net_endpoint_from_sockaddr(&address->inet);

    bool is_ipv4 = net_address_is_ipv4(&destination->address);
    bool is_bound_ipv4 = net_address_is_ipv4(&socket->local.address);
    if (net_address_is_any(&destination->address)) {
        is_ipv4 |= is_bound_ipv4;
        destination->address = net_address_loopback(is_ipv4);
    }
    if (is_ipv4 && !is_bound_ipv4 &&
        (socket_option(&socket->base, OPTION_IPV6_ONLY) || !net_address_is_any(&socket->local.address)))
        return -ENETUNREACH;
    return !is_ipv4 && is_bound_ipv4 ? -EAFNOSUPPORT : 0;
}

void inet_format_address(const struct inet_socket *socket, const struct net_endpoint *endpoint,
                         struct socket_address *address)
{
    address->length = net_endpoint_to_sockaddr(endpoint, socket->base.family, &address->inet);
}

struct net_address inet_source_for(const struct inet_socket *socket, const struct net_address *remote)
{
    if (net_address_is_any(&socket->local.address))
        return interfaces_source_for(&socket->base.net->interfaces, remote);
    return socket->local.address;
}

static int parse_local(const struct inet_socket *socket, const struct socket_address *address,
                       struct net_endpoint *local)
{
    const struct socket *base = &socket->base;

    if (is_too_short(address, base->family))
        return -EINVAL;
    *local = net_endpoint_from_sockaddr(&address->inet);

    bool is_any = net_address_is_any(&local->address);
    bool is_old_style_any = base->family == AF_INET && address->generic.sa_family == AF_UNSPEC && is_any;
    if (address->generic.sa_family != base->family && !is_old_style_any)
        return -EAFNOSUPPORT;
    if (net_address_is_ipv4(&local->address) && socket_option(base, OPTION_IPV6_ONLY))
        return -EINVAL;
    if (!is_any && !interfaces_own(&base->net->interfaces, &local->address) &&
        !socket_option(base, OPTION_IP_FREE_BIND))
        return -EADDRNOTAVAIL;
    return 0;
}

int inet_bind(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct inet_socket *socket = inet_of(base);
    struct net_endpoint local, before = socket->local;
    int result = parse_local(socket, address, &local);

    if (result < 0)
        return result;
    if (socket->holds_port || socket->has_peer)
        return -EINVAL;
    socket->local = socket->chosen = local;
    if (local.port != 0 || !socket_option(base, OPTION_IP_BIND_NO_PORT))
        result = ports_take(socket);
    if (result == 0 && base->protocol == IPPROTO_UDP && socket->holds_port)
        result = inet_serve_port(task, socket);
    if (result < 0) {
        ports_release(socket);
        socket->local = socket->chosen = before;
    }
    return result;
}

int inet_name(struct socket *base, enum socket_name which, struct socket_address *address)
{
    const struct inet_socket *socket = inet_of(base);

    if (which == NAME_OF_PEER && !socket->has_peer)
        return -ENOTCONN;
    inet_format_address(socket, which == NAME_OWN ? &socket->local : &socket->remote, address);
    return 0;
}

int inet_set_option(struct socket *base, const struct option_value *value)
{
    bool joins_group = (value->level == SOL_IP && value->name == IP_ADD_MEMBERSHIP) ||
                       (value->level == SOL_IPV6 && value->name == IPV6_ADD_MEMBERSHIP);

    if (value->level == SOL_IPV6 && value->name == IPV6_V6ONLY && inet_of(base)->holds_port)
        return -EINVAL;
    return joins_group ? -ENODEV : -ENOPROTOOPT;
}

/* Sockets that share a port through SO_REUSEPORT are all served by the first one's publication. */
static int publish(struct task *task, struct inet_socket *socket)
{
    const struct socket *base = &socket->base;
    const struct net_address *address = &socket->local.address;

    if (!net_policy_allows_listening(base->net->policy, address) || socket->publication)
        return 0;
    int result = gofer_publish(task, base->type == SOCK_STREAM ? NET_TCP : NET_UDP, &socket->local,
                               socket_option(base, OPTION_IPV6_ONLY), &socket->publication);
    /* A port that the sentry chose may happen to be taken on the host, and then serves only the sandbox. */
    bool may_do_without = socket_option(base, OPTION_REUSE_PORT) || socket->chosen.port == 0;
    return result == -EADDRINUSE && may_do_without ? 0 : result;
}

int inet_serve_port(struct task *task, struct inet_socket *socket)
{
    char target[NET_TARGET_TEXT_SIZE];
    int result = publish(task, socket);

    if (result < 0 || !observe_is_auditing(task) || (socket->base.type == SOCK_DGRAM && socket->chosen.port == 0))
        return result;
    net_target_format(NULL, &socket->local, target);
    observe_event(task, &(struct event){ .kind = EVENT_LISTEN,
                                         .target = target,
                                         .detail = socket->base.type == SOCK_STREAM ? "tcp" : "udp" });
    return 0;
}

void inet_disconnect(struct inet_socket *socket)
{
    socket->has_peer = false;
    socket->local = socket->chosen;
    if (socket->chosen.port == 0)
        ports_release(socket);
}

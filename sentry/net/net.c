#include "sentry/net/net.h"

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/config.h"
#include "sentry/net/inet/ping.h"
#include "sentry/net/inet/resolver.h"
#include "sentry/net/inet/tcp.h"
#include "sentry/net/inet/udp.h"
#include "sentry/net/netlink/netlink.h"
#include "sentry/net/socket/in_flight.h"
#include "sentry/net/socket/state.h"
#include "sentry/net/unix/host.h"
#include "sentry/net/unix/unix.h"
#include "sentry/task/task.h"

int net_init(struct kernel *kernel, struct error *error)
{
    struct net *net = NEW(struct net);

    if (!net)
        return error_set_errno(error, ENOMEM, "cannot set up the network");
    kernel->net = net;
    net->kernel = kernel;
    net->policy = &kernel->policy->net;
    net->upload.bytes_per_second = net->download.bytes_per_second = net->policy->bytes_per_second;
    interfaces_init(&net->interfaces, net_policy_has_way_out(net->policy));
    host_random(&net->port_cursor, sizeof(net->port_cursor));

    net->gofer.tcp_arrives = tcp_arrive_from_host;
    net->gofer.udp_arrives = udp_arrive_from_host;
    int result = gofer_link_open(net, kernel->config->net_gofer_fd);
    return result < 0 ? error_set_errno(error, result, "cannot reach the net gofer") : 0;
}

void net_count_traffic(const struct kernel *kernel, uint64_t *in, uint64_t *out)
{
    *in = kernel->net->download.total;
    *out = kernel->net->upload.total;
}

void net_destroy(struct kernel *kernel)
{
    struct net *net = kernel->net;

    in_flight_collect(net);
    loop_timer_cancel(kernel->loop, &net->collection);
    unix_detach_host_sockets(net);
    resolver_free(net->resolver);
    gofer_link_close(net);
    hash_destroy(&net->unix_names);
    hash_destroy(&net->ports);
    hash_destroy(&net->netlink_ports);
    mem_free(net->scratch);
    mem_free(net);
    kernel->net = NULL;
}

static int create_inet(struct net *net, struct socket_kind kind, struct socket **result)
{
    if (kind.protocol < 0 || kind.protocol >= IPPROTO_MAX)
        return -EINVAL;
    if (kind.type == SOCK_STREAM && (kind.protocol == 0 || kind.protocol == IPPROTO_TCP))
        return tcp_create(net, kind.family, result);
    if (kind.type == SOCK_DGRAM &&
        (kind.protocol == 0 || kind.protocol == IPPROTO_UDP || kind.protocol == ping_protocol(kind.family)))
        return udp_create(net, kind, result);
    if (kind.type == SOCK_RAW || kind.type == SOCK_PACKET)
        return -EPERM;
    return kind.type == SOCK_STREAM || kind.type == SOCK_DGRAM ? -EPROTONOSUPPORT : -ESOCKTNOSUPPORT;
}

static int create_in_family(struct net *net, struct socket_kind kind, struct socket **result)
{
    switch (kind.family) {
    case AF_UNIX:
        return unix_create(net, kind, result);
    case AF_INET:
    case AF_INET6:
        return create_inet(net, kind, result);
    case AF_NETLINK:
        return netlink_create(net, kind, result);
    case AF_PACKET:
        return -EPERM;
    default:
        return -EAFNOSUPPORT;
    }
}

int socket_create(struct task *task, struct socket_kind kind, struct socket **result)
{
    if (kind.type > SOCK_PACKET)
        return -EINVAL;
    int error = create_in_family(task->kernel->net, kind, result);
    if (error == 0)
        socket_set_owner(*result, task);
    return error;
}

int socket_create_pair(struct task *task, struct socket_kind kind, struct socket *pair[2])
{
    AUTO_SOCKET struct socket *first = NULL;
    AUTO_SOCKET struct socket *second = NULL;
    int result = socket_create(task, kind, &first);

    if (result == 0)
        result = kind.family == AF_UNIX ? socket_create(task, kind, &second) : -EOPNOTSUPP;
    if (result < 0)
        return result;
    unix_pair(task, first, second);
    pair[0] = TAKE(first);
    pair[1] = TAKE(second);
    return 0;
}

#include "sentry/net/netlink/netlink.h"

#include "sentry/net/netlink/route.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/task.h"

/* A process's second socket gets a port from below this, as in Linux. */
#define FIRST_SPARE_PORT ((uint32_t)-4096)

struct netlink_socket {
    struct socket base;
    uint32_t port;   /* 0 until it is bound */
    uint32_t groups; /* nothing ever changes, so no group is ever told anything */
    struct hash_node port_node;
};

static struct netlink_socket *netlink_of(struct socket *socket)
{
    return container_of(socket, struct netlink_socket, base);
}

static bool take_port(struct netlink_socket *socket, uint32_t port)
{
    struct hash_table *ports = &socket->base.net->netlink_ports;
    uint64_t key = hash_integer((uint64_t)socket->base.protocol << 32 | port);

    if (hash_next_match(ports, NULL, key, offsetof(struct netlink_socket, port_node)))
        return false;
    socket->port = port;
    hash_insert(ports, &socket->port_node, key);
    return true;
}

static void take_any_port(const struct task *task, struct netlink_socket *socket)
{
    uint32_t port = task->process->pid;

    while (socket->port == 0 && !take_port(socket, port))
        port = FIRST_SPARE_PORT - ++socket->base.net->last_netlink_port % INT32_MAX;
}

static bool is_well_formed(const struct socket_address *address)
{
    return address->length >= sizeof(address->netlink) && address->generic.sa_family == AF_NETLINK;
}

static int netlink_bind(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct netlink_socket *socket = netlink_of(base);
    uint32_t port = address->netlink.nl_pid;

    if (!is_well_formed(address) || (socket->port != 0 && port != socket->port))
        return -EINVAL;
    if (port == 0)
        take_any_port(task, socket);
    else if (socket->port == 0 && !take_port(socket, port))
        return -EADDRINUSE;
    socket->groups = address->netlink.nl_groups;
    return 0;
}

static int netlink_connect(struct task *task, struct socket *base, const struct socket_address *address)
{
    if (!is_well_formed(address))
        return -EINVAL;
    if (address->netlink.nl_pid != 0 || address->netlink.nl_groups != 0)
        return -EPERM;
    take_any_port(task, netlink_of(base));
    return 0;
}

static int netlink_name(struct socket *base, enum socket_name which, struct socket_address *address)
{
    const struct netlink_socket *socket = netlink_of(base);

    address->length = sizeof(address->netlink);
    address->netlink = (struct sockaddr_nl){ .nl_family = AF_NETLINK };
    if (which == NAME_OWN) {
        address->netlink.nl_pid = socket->port;
        address->netlink.nl_groups = socket->groups;
    }
    return 0;
}

bool file_is_netlink(struct file *file)
{
    const struct socket *socket = socket_from_file(file);

    return socket && socket->family == AF_NETLINK;
}

void netlink_deliver(struct file *file, const void *bytes, size_t size)
{
    struct socket *base = socket_from_file(file);
    struct socket_address kernel;
    struct packet *packet = NULL;

    netlink_name(base, NAME_OF_PEER, &kernel);
    if (packet_queue_charge(&base->received) < (size_t)socket_option(base, OPTION_RECEIVE_BUFFER))
        packet = packet_from_bytes(&kernel, bytes, size);
    if (packet) {
        socket_deliver(base, packet);
    } else if (!socket_option(base, OPTION_NETLINK_NO_OVERRUN)) {
        base->error = ENOBUFS;
        socket_wake(base, POLLERR);
    }
}

static long netlink_send(struct task *task, struct socket *base, struct message *message)
{
    struct netlink_socket *socket = netlink_of(base);
    size_t size = guest_io_left(message->io);
    AUTO_BUFFER struct buffer answer = { 0 };
    struct packet *requests;

    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    if (size == 0 || size > (size_t)socket_option(base, OPTION_SEND_BUFFER))
        return size == 0 ? -ENODATA : -EMSGSIZE;
    int result = message->address.length > 0 ? netlink_connect(task, base, &message->address) : 0;
    if (result == 0)
        result = packet_from_message(NULL, message, &requests);
    if (result < 0)
        return result;

    take_any_port(task, socket);
    struct netlink_asker asker = { &base->net->interfaces, base->protocol, socket->port,
                                   socket_option(base, OPTION_NETLINK_CAP_ACK) };
    size_t at = 0, taken;
    while ((taken = netlink_answer(&asker, requests->data + at, size - at, &answer)) > 0 && !answer.failed) {
        at += taken;
        if (answer.size > 0)
            netlink_deliver(&base->file, answer.data, answer.size);
        buffer_truncate(&answer, 0);
    }
    packet_free(requests);
    return answer.failed ? -ENOBUFS : (long)size;
}

static int netlink_set_option(struct socket *base, const struct option_value *value)
{
    bool joins = value->name == NETLINK_ADD_MEMBERSHIP;

    if (value->level != SOL_NETLINK || (!joins && value->name != NETLINK_DROP_MEMBERSHIP))
        return -ENOPROTOOPT;
    if (value->size < sizeof(int) || value->integer <= 0)
        return -EINVAL;
    uint32_t bit = value->integer <= 32 ? 1U << (value->integer - 1) : 0;
    netlink_of(base)->groups = joins ? netlink_of(base)->groups | bit : netlink_of(base)->groups & ~bit;
    return 0;
}

static int netlink_get_option(struct socket *base, struct option_value *value)
{
    const uint32_t *groups = &netlink_of(base)->groups;

    if (value->level != SOL_NETLINK || value->name != NETLINK_LIST_MEMBERSHIPS)
        return -ENOPROTOOPT;
    /* A caller that has too little room learns how much it needs, and no error. */
    value->needed = *groups ? sizeof(*groups) : 0;
    return option_answer(value, groups, value->size < value->needed ? 0 : value->needed);
}

static void netlink_close(struct socket *base)
{
    if (netlink_of(base)->port != 0)
        hash_remove(&base->net->netlink_ports, &netlink_of(base)->port_node);
}

static const struct socket_ops netlink_ops = {
    .bind = netlink_bind,
    .connect = netlink_connect,
    .name = netlink_name,
    .send = netlink_send,
    .receive = socket_receive_datagram,
    .ready = socket_datagram_events,
    .set_option = netlink_set_option,
    .get_option = netlink_get_option,
    .close = netlink_close,
};

int netlink_create(struct net *net, struct socket_kind kind, struct socket **result)
{
    if (kind.type != SOCK_RAW && kind.type != SOCK_DGRAM)
        return -ESOCKTNOSUPPORT;
    if (kind.protocol != NETLINK_ROUTE && kind.protocol != NETLINK_SOCK_DIAG && kind.protocol != NETLINK_KOBJECT_UEVENT)
        return -EPROTONOSUPPORT;
    *result = socket_alloc(net, sizeof(struct netlink_socket), &netlink_ops, kind);
    return *result ? 0 : -ENOMEM;
}

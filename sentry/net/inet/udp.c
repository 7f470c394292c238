#include "sentry/net/inet/udp.h"
#include "sentry/net/inet/ping.h"

#include "sentry/net/inet/outside.h"
#include "sentry/net/inet/resolver.h"
#include "sentry/net/socket/state.h"

#define LARGEST_OVER_IPV4 65507
#define LARGEST_OVER_IPV6 65527
#define ARRIVING_HOP_LIMIT 64

static size_t largest_datagram(const struct net_endpoint *destination)
{
    return net_address_is_ipv4(&destination->address) ? LARGEST_OVER_IPV4 : LARGEST_OVER_IPV6;
}

static bool has_room(const struct socket *socket)
{
    return packet_queue_charge(&socket->received) < (size_t)socket_option(socket, OPTION_RECEIVE_BUFFER);
}

void udp_deliver(struct udp_socket *socket, const struct net_endpoint *source, const struct net_address *destination,
                 const void *bytes, size_t size)
{
    struct inet_socket *inet = &socket->inet;
    struct socket_address address;

    if (!has_room(&inet->base) || (inet->has_peer && !net_endpoint_equal(&inet->remote, source)))
        return;
    inet_format_address(inet, source, &address);
    struct packet *packet = packet_from_bytes(&address, bytes, size);
    if (!packet)
        return;
    packet->ancillary = (struct ancillary){ .local = *destination, .has_local = true, .hop_limit = ARRIVING_HOP_LIMIT };
    socket_deliver(&inet->base, packet);
}

void udp_report_error(struct udp_socket *socket, const struct net_endpoint *remote, int error)
{
    struct inet_socket *inet = &socket->inet;

    if (inet->has_peer && net_endpoint_equal(&inet->remote, remote)) {
        inet->base.error = error;
        socket_wake(&inet->base, POLLERR);
    }
}

static long send_within_sandbox(const struct socket *sender, const struct net_endpoint *source,
                                struct inet_socket *receiver, const struct net_address *destination,
                                struct message *message)
{
    bool is_ipv4 = net_address_is_ipv4(destination);
    struct socket_address address;
    struct packet *packet;

    inet_format_address(receiver, source, &address);
    int result = packet_from_message(&address, message, &packet);
    if (result < 0)
        return result;

    struct ancillary *header = &packet->ancillary;
    long size = packet_size(packet);
    header->local = *destination;
    header->has_local = true;
    if (!header->has_hop_limit)
        header->hop_limit = socket_option(sender, is_ipv4 ? OPTION_IP_TTL : OPTION_IPV6_HOPS);
    if (!header->has_traffic_class)
        header->traffic_class = socket_option(sender, is_ipv4 ? OPTION_IP_TOS : OPTION_IPV6_CLASS);
    if (has_room(&receiver->base))
        socket_deliver(&receiver->base, packet);
    else
        packet_free(packet);
    return size;
}

static int find_destination(struct inet_socket *socket, const struct message *message, struct net_endpoint *destination)
{
    if (message->address.length == 0) {
        *destination = socket->remote;
        return socket->has_peer ? 0 : -EDESTADDRREQ;
    }
    int result = inet_parse_destination(socket, &message->address, destination);
    return result == 0 && destination->port == 0 && socket->base.protocol == IPPROTO_UDP ? -EINVAL : result;
}

static long route(struct task *task, struct udp_socket *socket, const struct net_endpoint *destination,
                  struct message *message)
{
    struct inet_socket *inet = &socket->inet;
    struct net *net = inet->base.net;
    struct net_endpoint source = { inet_source_for(inet, &destination->address), inet->local.port };
    const struct ancillary *asked = &message->ancillary;

    if (asked->has_local && !interfaces_own(&net->interfaces, &asked->local))
        return -EINVAL;
    if (asked->has_local && net_address_is_ipv4(&asked->local) == net_address_is_ipv4(&source.address))
        source.address = asked->local;
    if (resolver_is_at(net->policy, destination))
        return resolver_take_datagram(task, &(struct resolver_client){ .own = source, .server = *destination },
                                      message);

    struct udp_flow *flow = udp_flow_find(socket, destination);
    struct inet_socket *receiver = ports_find(net, IPPROTO_UDP, destination, &source);
    if (!flow && outside_takes(net, destination, receiver != NULL)) {
        int result = udp_flow_open(task, socket, destination, &flow);
        if (result < 0)
            return result;
    }
    if (flow)
        return udp_flow_send(flow, message);
    if (receiver)
        return send_within_sandbox(&inet->base, &source, receiver, &destination->address, message);
    udp_report_error(socket, destination, ECONNREFUSED);
    return guest_io_left(message->io);
}

/* Adds to a datagram that comes in parts, and sends it with the last. A part that fails takes the others with it. */
static long gather(struct task *task, struct udp_socket *socket, struct message *message)
{
    AUTO_BUFFER struct buffer datagram = socket->gathered;
    struct net_endpoint destination = socket->gathered_for;
    size_t size = guest_io_left(message->io);
    uint8_t *part = net_scratch(socket->inet.base.net);

    socket->gathered = (struct buffer){ 0 };
    socket->is_gathering = false;
    if (size > largest_datagram(&destination) - datagram.size)
        return -EMSGSIZE;
    if (!part)
        return -ENOMEM;
    if (size > 0 && guest_io_get(message->io, part, size) != (long)size)
        return -EFAULT;
    buffer_append(&datagram, part, size);
    if (datagram.failed)
        return -ENOMEM;
    if (message->flags & MSG_MORE) {
        socket->gathered = datagram;
        socket->is_gathering = true;
        datagram = (struct buffer){ 0 };
        return (long)size;
    }

    struct guest_io whole;
    guest_io_init_local(&whole, datagram.data, datagram.size);
    long result = route(task, socket, &destination, &(struct message){ .io = &whole, .ancillary = message->ancillary });
    return result < 0 ? result : (long)size;
}

static long udp_send(struct task *task, struct socket *base, struct message *message)
{
    struct inet_socket *socket = inet_of(base);
    struct net_endpoint destination;

    if (ports_take(socket) < 0)
        return -EAGAIN;
    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    if (udp_of(base)->is_gathering)
        return gather(task, udp_of(base), message);
    int result = find_destination(socket, message, &destination);
    if (result < 0)
        return result;
    if (guest_io_left(message->io) > largest_datagram(&destination))
        return -EMSGSIZE;
    if (base->error)
        return socket_take_error(base);
    if (base->write_shut)
        return -EPIPE;
    if (base->protocol != IPPROTO_UDP)
        return ping_send(udp_of(base), &destination.address, message);
    if (!(message->flags & MSG_MORE))
        return route(task, udp_of(base), &destination, message);
    udp_of(base)->gathered_for = destination;
    return gather(task, udp_of(base), message);
}

/* Programs connect a UDP socket just to learn their own address, so the grants are judged only when it sends. */
static int udp_connect(struct task *task, struct socket *base, const struct socket_address *address)
{
    struct inet_socket *socket = inet_of(base);
    struct net_endpoint destination;

    if (address->length < sizeof(sa_family_t))
        return -EINVAL;
    if (address->generic.sa_family == AF_UNSPEC) {
        inet_disconnect(socket);
        return 0;
    }
    int result = inet_parse_destination(socket, address, &destination);
    if (result < 0)
        return result;
    if (!interface_towards(&base->net->interfaces, &destination.address))
        return base->net->policy->container ? -ENETUNREACH : outside_refuse(task, &destination);
    if (ports_take(socket) < 0)
        return -EADDRNOTAVAIL;
    socket->local.address = inet_source_for(socket, &destination.address);
    socket->remote = destination;
    if (base->protocol != IPPROTO_UDP)
        socket->remote.port = 0;
    socket->has_peer = true;
    return 0;
}

static int udp_shutdown(struct socket *base, bool reading, bool writing)
{
    base->read_shut |= reading;
    base->write_shut |= writing;
    return inet_of(base)->has_peer ? 0 : -ENOTCONN;
}

static void udp_close(struct socket *base)
{
    buffer_free(&udp_of(base)->gathered);
    udp_flows_close(udp_of(base));
    ports_release(inet_of(base));
}

static const struct socket_ops udp_ops = {
    .bind = inet_bind,
    .connect = udp_connect,
    .shutdown = udp_shutdown,
    .name = inet_name,
    .send = udp_send,
    .receive = socket_receive_datagram,
    .ready = socket_datagram_events,
    .set_option = inet_set_option,
    .close = udp_close,
};

int udp_create(struct net *net, struct socket_kind kind, struct socket **result)
{
    kind.protocol = kind.protocol ?: IPPROTO_UDP;
    *result = inet_alloc(net, sizeof(struct udp_socket), &udp_ops, kind);
    return *result ? 0 : -ENOMEM;
}

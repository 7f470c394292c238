/* The datagrams between one UDP socket and one peer outside, which the net gofer relays. */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/net/inet/outside.h"
#include "sentry/net/inet/udp.h"
#include "sentry/net/socket/state.h"

#define FLOWS_PER_SOCKET 256
#define UNSENT_MAX (256 * KIB)
#define DATAGRAMS_PER_TURN 64

struct udp_flow {
    struct list link;
    struct udp_socket *socket;
    struct net_endpoint remote;
    struct net_address local;
    struct outside_attempt attempt;
    int fd; /* -1 until the gofer has replied */
    struct loop_watch watch;
    struct packet_queue unsent; /* whole messages, tag included */
    struct loop_timer retry;
};

static struct net *net_of(const struct udp_flow *flow)
{
    return flow->socket->inet.base.net;
}

static void flow_free(struct udp_flow *flow)
{
    struct net *net = net_of(flow);

    list_remove(&flow->link);
    flow->socket->flow_count--;
    outside_cancel(net, &flow->attempt);
    loop_unwatch(net->kernel->loop, &flow->watch);
    loop_timer_cancel(net->kernel->loop, &flow->retry);
    close_variable(&flow->fd);
    packet_queue_clear(&flow->unsent);
    mem_free(flow);
}

void udp_flows_close(struct udp_socket *socket)
{
    list_for_each_safe(flow, &socket->flows, struct udp_flow, link)
        flow_free(flow);
}

static void flush(struct udp_flow *flow)
{
    struct net *net = net_of(flow);

    while (flow->fd >= 0 && flow->unsent.count > 0) {
        if (throttle_allowance(&net->upload, 1) == 0) {
            loop_timer_set(net->kernel->loop, &flow->retry, throttle_opening(&net->upload));
            return;
        }
        struct packet *packet = packet_queue_pop(&flow->unsent);
        if (send(flow->fd, packet->data, packet_size(packet), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
            throttle_charge(&net->upload, packet_size(packet));
        packet_free(packet);
    }
}

static void retry_is_due(struct loop_timer *timer)
{
    flush(container_of(timer, struct udp_flow, retry));
}

static void take_message(struct udp_flow *flow, const uint8_t *message, size_t size)
{
    struct throttle *throttle = &net_of(flow)->download;

    if (message[0] == NET_FLOW_REFUSED) {
        udp_report_error(flow->socket, &flow->remote, ECONNREFUSED);
    } else if (throttle_allowance(throttle, size) > 0) {
        throttle_charge(throttle, size - 1);
        udp_deliver(flow->socket, &flow->remote, &flow->local, message + 1, size - 1);
    }
}

static void flow_is_ready(struct loop_watch *watch, uint32_t events)
{
    struct udp_flow *flow = container_of(watch, struct udp_flow, watch);
    uint8_t *message = net_scratch(net_of(flow));

    for (int taken = 0; taken < DATAGRAMS_PER_TURN; taken++) {
        long size = message ? host_result(recv(flow->fd, message, NET_FLOW_MESSAGE_MAX, MSG_DONTWAIT)) : -ENOMEM;
        if (size <= 0) {
            if (size != -EAGAIN)
                flow_free(flow);
            return;
        }
        take_message(flow, message, size);
    }
}

/* Frees the flow on failure. */
static void attach(struct udp_flow *flow, int fd)
{
    int result = fd;

    if (fd >= 0) {
        flow->fd = fd;
        result = loop_watch(net_of(flow)->kernel->loop, &flow->watch, fd, EPOLLIN);
    }
    if (result < 0) {
        udp_report_error(flow->socket, &flow->remote, -result);
        flow_free(flow);
    } else {
        flush(flow);
    }
}

static void attempt_has_ended(struct outside_attempt *attempt, int fd)
{
    attach(container_of(attempt, struct udp_flow, attempt), fd);
}

static struct udp_flow *flow_new(struct udp_socket *socket, const struct net_endpoint *remote, struct net_address local)
{
    struct udp_flow *flow = NEW(struct udp_flow);

    if (!flow)
        return NULL;
    if (socket->flow_count == FLOWS_PER_SOCKET)
        flow_free(list_first(&socket->flows, struct udp_flow, link));
    *flow = (struct udp_flow){
        .socket = socket,
        .remote = *remote,
        .local = local,
        .attempt = { .done = attempt_has_ended, .publication = socket->inet.publication },
        .fd = -1,
        .watch.ready = flow_is_ready,
        .retry.expired = retry_is_due,
    };
    list_append(&socket->flows, &flow->link);
    socket->flow_count++;
    return flow;
}

struct udp_flow *udp_flow_find(struct udp_socket *socket, const struct net_endpoint *remote)
{
    list_for_each(flow, &socket->flows, struct udp_flow, link)
        if (net_endpoint_equal(&flow->remote, remote))
            return flow;
    return NULL;
}

int udp_flow_open(struct task *task, struct udp_socket *socket, const struct net_endpoint *remote,
                  struct udp_flow **result)
{
    struct udp_flow *flow = flow_new(socket, remote, inet_source_for(&socket->inet, &remote->address));

    if (!flow)
        return -ENOBUFS;
    int error = outside_connect(task, &flow->attempt, NET_UDP, remote);
    if (error < 0)
        flow_free(flow);
    else
        *result = flow;
    return error;
}

long udp_flow_send(struct udp_flow *flow, struct message *message)
{
    size_t size = guest_io_left(message->io);
    struct packet *packet = packet_new(NULL, 1 + size);

    if (!packet)
        return -ENOBUFS;
    packet->data[0] = NET_FLOW_DATA;
    if (size > 0 && guest_io_get(message->io, packet->data + 1, size) != (long)size) {
        packet_free(packet);
        return -EFAULT;
    }
    if (packet_queue_charge(&flow->unsent) < UNSENT_MAX)
        packet_queue_append(&flow->unsent, packet);
    else
        packet_free(packet);
    list_move_to_end(&flow->socket->flows, &flow->link);
    flush(flow);
    return size;
}

void udp_arrive_from_host(struct net *net, struct net_endpoint *local, struct net_endpoint *peer, int fd)
{
    struct inet_socket *receiver = ports_find_published(net, IPPROTO_UDP, local, peer);
    struct udp_flow *flow = receiver ? flow_new(udp_of(&receiver->base), peer, local->address) : NULL;

    if (flow)
        attach(flow, fd);
    else
        close(fd);
}

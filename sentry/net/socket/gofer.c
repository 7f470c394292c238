#include "sentry/net/socket/gofer.h"

#include <string.h>

#include "base/channel.h"
#include "base/host.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/task.h"
#include "sentry/task/wait.h"

#define MESSAGES_PER_TURN 64

struct request {
    uint64_t id;
    struct wire_writer writer;
    uint8_t storage[NET_REQUEST_MAX];
};

struct waiting_call {
    struct gofer_call call;
    struct task *task;
    int result, fd;
    struct net_unix_peer *peer; /* where to put a payload, or NULL */
};

static void finish(struct gofer_link *link, struct gofer_call *call, struct gofer_reply *reply)
{
    hash_remove(&link->calls, &call->node);
    call->id = 0;
    call->done(call, reply);
}

static void fail_every_call(struct gofer_link *link, int error)
{
    struct gofer_call *call;

    while ((call = hash_next(&link->calls, NULL, offsetof(struct gofer_call, node))))
        finish(link, call, &(struct gofer_reply){ .result = error, .fd = -1 });
}

static void take_reply(struct gofer_link *link, struct wire_reader *reader, int *fd)
{
    uint64_t id = read_u64(reader);
    struct gofer_reply reply = { .result = -(int)read_u32(reader) };

    reply.payload = read_bytes(reader, &reply.payload_size);
    INVARIANT(read_finished(reader));
    hash_for_each_match(call, &link->calls, hash_integer(id), struct gofer_call, node) {
        if (call->id == id) {
            reply.fd = take_fd(fd);
            finish(link, call, &reply);
            close_variable(&reply.fd);
            return;
        }
    }
}

static void take_inbound(struct net *net, struct wire_reader *reader, int *fd)
{
    enum net_transport transport = read_transport(reader);
    struct net_endpoint local = read_endpoint(reader);
    struct net_endpoint peer = read_endpoint(reader);

    INVARIANT(read_finished(reader) && *fd >= 0);
    (transport == NET_TCP ? net->gofer.tcp_arrives : net->gofer.udp_arrives)(net, &local, &peer, take_fd(fd));
}

static void take_interfaces(struct interface_table *table, struct wire_reader *reader)
{
    size_t size;
    const void *interfaces = read_bytes(reader, &size);

    INVARIANT(read_finished(reader) && size <= sizeof(table->interfaces));
    memcpy(table->interfaces, interfaces, size);
    table->count = size / sizeof(table->interfaces[0]);
}

static bool take_message(struct net *net, int flags)
{
    uint8_t message[NET_MESSAGE_MAX];
    struct channel_fds fds = { 0 };
    long size = channel_receive(net->gofer.fd, message, sizeof(message), &fds, flags);

    if (size == -EMSGSIZE) {
        /* The sentry is out of descriptors, and there is no telling whose reply was dropped for it. */
        fail_every_call(&net->gofer, -ENFILE);
    } else if (size > 0) {
        struct wire_reader reader = wire_reader_on(message, size);
        AUTO_CLOSE int fd = fds.count > 0 ? take_fd(&fds.fds[0]) : -1;
        channel_fds_close(&fds);
        enum net_notice kind = read_u8(&reader);
        if (kind == NET_REPLY)
            take_reply(&net->gofer, &reader, &fd);
        else if (kind == NET_INTERFACES)
            take_interfaces(&net->interfaces, &reader);
        else
            take_inbound(net, &reader, &fd);
    } else if (size != -EAGAIN && size != -EINTR) {
        loop_unwatch(net->kernel->loop, &net->gofer.watch);
        kernel_stop(net->kernel);
    }
    return size > 0;
}

static int watch_channel(struct net *net)
{
    struct gofer_link *link = &net->gofer;

    return loop_watch(net->kernel->loop, &link->watch, link->fd, EPOLLIN | (link->unsent.count > 0 ? EPOLLOUT : 0));
}

static void send_backlog(struct net *net)
{
    struct gofer_link *link = &net->gofer;
    const struct packet *request;

    while ((request = packet_queue_first(&link->unsent))) {
        if (channel_send(link->fd, request->data, packet_size(request), NULL, 0, MSG_DONTWAIT) < 0)
            return;
        packet_free(packet_queue_pop(&link->unsent));
    }
    INVARIANT(watch_channel(net) == 0);
}

static void channel_is_ready(struct loop_watch *watch, uint32_t events)
{
    struct net *net = container_of(watch, struct net, gofer.watch);

    if (events & EPOLLOUT)
        send_backlog(net);
    for (int taken = 0; taken < MESSAGES_PER_TURN && take_message(net, MSG_DONTWAIT); taken++)
        continue;
}

int gofer_link_open(struct net *net, int fd)
{
    net->gofer.fd = fd;
    net->gofer.watch.ready = channel_is_ready;
    /* A container's gofer begins with the interfaces, which no guest may run without. */
    if (net->policy->container && !take_message(net, 0))
        return -ENETDOWN;
    return fd >= 0 ? watch_channel(net) : 0;
}

void gofer_link_close(struct net *net)
{
    fail_every_call(&net->gofer, -ENETDOWN);
    loop_unwatch(net->kernel->loop, &net->gofer.watch);
    packet_queue_clear(&net->gofer.unsent);
    hash_destroy(&net->gofer.calls);
}

static void begin_request(struct request *request, enum net_request kind, uint64_t id)
{
    request->id = id;
    request->writer = wire_writer_on(request->storage, sizeof(request->storage));
    write_u8(&request->writer, kind);
    write_u64(&request->writer, id);
}

static int send_request(struct net *net, const struct request *request)
{
    struct gofer_link *link = &net->gofer;
    size_t size = request->writer.size;

    INVARIANT(!request->writer.failed);
    if (link->fd < 0)
        return -ENETUNREACH;
    int result =
        link->unsent.count > 0 ? -EAGAIN : channel_send(link->fd, request->storage, size, NULL, 0, MSG_DONTWAIT);
    if (result != -EAGAIN)
        return result;

    struct packet *copy = packet_from_bytes(NULL, request->storage, size);
    if (!copy)
        return -ENOBUFS;
    packet_queue_append(&link->unsent, copy);
    return watch_channel(net);
}

static int start_call(struct net *net, struct gofer_call *call, const struct request *request)
{
    int result = send_request(net, request);

    if (result < 0)
        return result;
    call->id = request->id;
    hash_insert(&net->gofer.calls, &call->node, hash_integer(call->id));
    return 0;
}

int gofer_connect(struct net *net, struct gofer_call *call, enum net_transport transport, const char *name,
                  const struct net_endpoint *endpoint, uint64_t publication)
{
    struct request request;

    begin_request(&request, NET_CONNECT, kernel_unique_id(net->kernel));
    write_u8(&request.writer, transport);
    write_string(&request.writer, name ? name : "");
    write_endpoint(&request.writer, endpoint);
    write_u64(&request.writer, publication);
    return start_call(net, call, &request);
}

int gofer_resolve(struct net *net, struct gofer_call *call, const char *name, unsigned type)
{
    struct request request;

    begin_request(&request, NET_RESOLVE, kernel_unique_id(net->kernel));
    write_string(&request.writer, name);
    write_u32(&request.writer, type);
    return start_call(net, call, &request);
}

int gofer_accept_unix(struct net *net, struct gofer_call *call, uint64_t binding)
{
    struct request request;

    begin_request(&request, NET_ACCEPT_UNIX, kernel_unique_id(net->kernel));
    write_u64(&request.writer, binding);
    return start_call(net, call, &request);
}

void gofer_withdraw(struct net *net, uint64_t *publication)
{
    struct request request;

    if (*publication == 0)
        return;
    begin_request(&request, NET_CANCEL, *publication);
    send_request(net, &request);
    *publication = 0;
}

void gofer_cancel(struct net *net, struct gofer_call *call)
{
    if (call->id != 0)
        hash_remove(&net->gofer.calls, &call->node);
    gofer_withdraw(net, &call->id);
}

static void wake_caller(struct gofer_call *call, struct gofer_reply *reply)
{
    struct waiting_call *waiting = container_of(call, struct waiting_call, call);

    waiting->result = reply->result;
    waiting->fd = take_fd(&reply->fd);
    if (waiting->peer && reply->payload_size == sizeof(*waiting->peer))
        memcpy(waiting->peer, reply->payload, sizeof(*waiting->peer));
    task_wake(waiting->task);
}

/* Returns the reply's descriptor if it has one, and otherwise its result. */
static int call_and_wait(struct task *task, const struct request *request, struct net_unix_peer *peer)
{
    struct net *net = task->kernel->net;
    struct waiting_call waiting = { .call.done = wake_caller, .task = task, .fd = -1, .peer = peer };
    int result = start_call(net, &waiting.call, request);

    while (result == 0 && waiting.call.id != 0)
        result = task_wait_as(task, WAIT_KILLABLE, NULL, 0, NO_DEADLINE);
    gofer_cancel(net, &waiting.call);
    if (waiting.fd >= 0)
        return waiting.fd;
    return result < 0 ? result : waiting.result;
}

int gofer_connect_unix(struct task *task, const struct net_unix_request *local, struct net_unix_peer *peer)
{
    struct request request;

    begin_request(&request, NET_CONNECT_UNIX, kernel_unique_id(task->kernel));
    write_unix_request(&request.writer, local);
    return call_and_wait(task, &request, peer);
}

int gofer_bind_unix(struct task *task, const struct net_unix_request *local, uint64_t *binding, int *relay)
{
    struct request request;

    *binding = kernel_unique_id(task->kernel);
    begin_request(&request, NET_BIND_UNIX, *binding);
    write_unix_request(&request.writer, local);
    int result = call_and_wait(task, &request, NULL);
    *relay = local->is_datagram ? result : -1;
    return MIN(result, 0);
}

int gofer_publish(struct task *task, enum net_transport transport, const struct net_endpoint *endpoint, bool ipv6_only,
                  uint64_t *publication)
{
    struct net *net = task->kernel->net;
    struct request request;

    *publication = kernel_unique_id(net->kernel);
    begin_request(&request, NET_LISTEN, *publication);
    write_u8(&request.writer, transport);
    write_endpoint(&request.writer, endpoint);
    write_u8(&request.writer, ipv6_only);
    int result = call_and_wait(task, &request, NULL);
    if (result < 0)
        *publication = 0;
    return result;
}

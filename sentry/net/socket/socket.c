/* A socket's life, and a socket as a file. */
#include "sentry/net/socket/socket.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "sentry/net/socket/connection.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

static struct socket *socket_of(struct file *file)
{
    return container_of(file, struct socket, file);
}

static long socket_file_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    AUTO_MESSAGE struct message message = { .io = to };

    return guest_io_left(to) == 0 ? 0 : socket_receive(task, socket_of(file), &message);
}

static long socket_file_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    struct message message = { .io = from };

    return socket_send(task, socket_of(file), &message);
}

static unsigned socket_file_ready(struct task *task, struct file *file)
{
    struct socket *socket = socket_of(file);

    return socket->ops->ready(socket);
}

static long measure(struct socket *socket, unsigned request)
{
    long result = socket->ops->measure ? socket->ops->measure(socket, request) : -ENOTTY;
    const struct packet *first = packet_queue_first(&socket->received);

    if (result != -ENOTTY || (request != SIOCINQ && request != SIOCOUTQ))
        return result;
    if (socket->is_listening)
        return -EINVAL;
    if (request == SIOCOUTQ || !first)
        return 0;
    return socket->type == SOCK_DGRAM ? packet_size(first) : socket->received.bytes;
}

static long socket_file_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    struct socket *socket = socket_of(file);
    int value = measure(socket, request);

    if (value == -ENOTTY)
        return interfaces_ioctl(task, &socket->net->interfaces, request, GUEST_ADDR(argument));
    return value < 0 ? value : copy_to_guest(task, GUEST_ADDR(argument), &value, sizeof(value));
}

static void socket_file_destroy(struct file *file)
{
    struct socket *socket = socket_of(file);

    list_remove(&socket->link);
    socket->ops->close(socket);
    host_connection_close(socket);
    socket_refuse_arrivals(socket);
    packet_queue_clear(&socket->received);
}

static const struct file_ops socket_file_ops = {
    .read_waiting = socket_file_read,
    .write_waiting = socket_file_write,
    .ready = socket_file_ready,
    .ioctl = socket_file_ioctl,
    .destroy = socket_file_destroy,
};

static const struct inode_ops socket_inode_ops = { .change = inode_change_in_memory };

void *socket_alloc(struct net *net, size_t size, const struct socket_ops *ops, struct socket_kind kind)
{
    AUTO_FREE struct socket *socket = mem_alloc(size);
    struct inode *inode = socket ? NEW(struct inode) : NULL;

    if (!inode)
        return NULL;
    inode_init(inode, &socket_inode_ops, anonymous_superblock(net->kernel, ANONYMOUS_SOCKETS), S_IFSOCK | 0777, 0, 0);
    file_init(&socket->file, &socket_file_ops, inode, O_RDWR);
    inode_put(inode);
    socket->file.queue = &socket->queue;
    socket->ops = ops;
    socket->net = net;
    socket->family = kind.family;
    socket->type = kind.type;
    socket->protocol = kind.protocol;
    socket_options_init(&socket->options);
    list_append(&net->sockets, &socket->link);
    return TAKE(socket);
}

uint8_t *net_scratch(struct net *net)
{
    if (!net->scratch)
        net->scratch = mem_alloc_raw(NET_SCRATCH_BYTES);
    return net->scratch;
}

void socket_set_owner(struct socket *socket, const struct task *task)
{
    socket->file.inode->attributes.uid = task->cred->uid.fs;
    socket->file.inode->attributes.gid = task->cred->gid.fs;
}

struct socket *socket_from_file(struct file *file)
{
    return file->ops == &socket_file_ops ? socket_of(file) : NULL;
}

int socket_from_fd(struct task *task, int fd, struct socket **result)
{
    struct file *file = fd_table_get(task->fds, fd);

    if (!file)
        return -EBADF;
    *result = socket_from_file(file);
    if (*result)
        return 0;
    file_put(file);
    return -ENOTSOCK;
}

void socket_put(struct socket *socket)
{
    if (socket)
        file_put(&socket->file);
}

int socket_take_error(struct socket *socket)
{
    int error = socket->error;

    socket->error = 0;
    return -error;
}

unsigned socket_common_events(const struct socket *socket)
{
    unsigned events = socket->error ? POLLERR : 0;

    if (socket->arrival_count > 0)
        events |= POLL_READABLE;
    if (socket->read_shut)
        events |= POLL_READABLE | POLLRDHUP;
    if (socket->read_shut && socket->write_shut)
        events |= POLLHUP;
    return events;
}

unsigned socket_datagram_events(struct socket *socket)
{
    return socket_common_events(socket) | POLL_WRITABLE | POLLWRBAND | (socket->received.count > 0 ? POLL_READABLE : 0);
}

void socket_deliver(struct socket *socket, struct packet *packet)
{
    packet->ancillary.time = clock_now(CLOCK_REALTIME);
    packet_queue_append(&socket->received, packet);
    socket_wake(socket, POLL_READABLE);
}

long socket_receive_datagram(struct task *task, struct socket *socket, struct message *message)
{
    if (socket->error)
        return socket_take_error(socket);
    if (socket->received.count > 0)
        return packet_queue_read_datagram(&socket->received, message);

    /* Only a connection has an end to report to a reader that does not wait. */
    bool would_wait = !(message->flags & MSG_DONTWAIT) && !file_is_nonblocking(&socket->file);
    return socket->read_shut && (would_wait || socket->type == SOCK_SEQPACKET) ? 0 : -EAGAIN;
}

void socket_add_arrival(struct socket *listener, struct socket *connection)
{
    connection->options = listener->options;
    list_append(&listener->arrivals, &connection->arrival_link);
    listener->arrival_count++;
    socket_wake(listener, POLL_READABLE);
}

struct socket *socket_pop_arrival(struct socket *listener)
{
    struct socket *connection = list_first(&listener->arrivals, struct socket, arrival_link);

    if (connection) {
        list_remove(&connection->arrival_link);
        listener->arrival_count--;
    }
    return connection;
}

void socket_refuse_arrivals(struct socket *listener)
{
    while (listener->arrival_count > 0) {
        struct socket *connection = socket_pop_arrival(listener);
        connection->is_refused = true;
        socket_put(connection);
    }
}

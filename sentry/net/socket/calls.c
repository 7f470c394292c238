/* The socket calls that may wait, on top of operations that never do. */
#include <signal.h>

#include "sentry/net/socket/socket.h"
#include "sentry/signal/signal.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* How long one call may wait in all. The clock is read only if it comes to waiting. */
struct patience {
    int64_t timeout; /* 0 for no end, negative for no waiting */
    int64_t deadline;
};

static struct patience patience_of(const struct socket *socket, int flags, int64_t timeout)
{
    bool waits = !(flags & MSG_DONTWAIT) && !file_is_nonblocking(&socket->file);

    return (struct patience){ .timeout = waits ? timeout : -1 };
}

/* Returns 0 to try again, or -EAGAIN once patience has run out. As in Linux, a call with a time-out never restarts. */
static int await(struct task *task, struct socket *socket, uint32_t events, struct patience *patience)
{
    if (patience->timeout < 0)
        return -EAGAIN;
    if (patience->deadline == 0)
        patience->deadline = patience->timeout > 0 ? deadline_after(patience->timeout) : NO_DEADLINE;

    int result = task_wait(task, &socket->queue, events, patience->deadline);
    if (result == -ETIMEDOUT)
        return -EAGAIN;
    return result == -ERESTARTSYS && patience->timeout > 0 ? -EINTR : result;
}

int socket_connect(struct task *task, struct socket *socket, const struct socket_address *address)
{
    struct patience patience = patience_of(socket, 0, socket->options.send_timeout);
    int first = socket->ops->connect(task, socket, address), result = first;

    /* Within the sandbox the attempt is usually over already. */
    if (first == -EINPROGRESS && patience.timeout >= 0)
        result = socket->ops->connect(task, socket, address);
    while (result == -EAGAIN || result == -EINPROGRESS || result == -EALREADY) {
        int waited = await(task, socket, POLL_WRITABLE, &patience);
        if (waited < 0)
            return waited == -EAGAIN ? first : waited;
        result = socket->ops->connect(task, socket, address);
    }
    return result;
}

int socket_listen(struct task *task, struct socket *socket, int backlog)
{
    if (!socket->ops->listen)
        return -EOPNOTSUPP;
    socket->backlog = MIN((unsigned)backlog, NET_BACKLOG_MAX);
    return socket->ops->listen(task, socket);
}

/* A socket that has stopped listening may be read from, which is no longer a matter of taking turns. */
static bool has_arrivals(struct wait_queue *queue)
{
    const struct socket *listener = container_of(queue, struct socket, queue);

    return listener->arrival_count > 0 || !listener->is_listening;
}

int socket_accept(struct task *task, struct socket *listener, struct socket **result)
{
    struct patience patience = patience_of(listener, 0, listener->options.receive_timeout);

    if (!listener->ops->listen)
        return -EOPNOTSUPP;
    for (;;) {
        if (!fd_available(task))
            return -EMFILE;
        if (listener->arrival_count > 0)
            break;
        if (!listener->is_listening || (listener->read_shut && patience.timeout >= 0))
            return -EINVAL;
        listener->queue.has_input = has_arrivals;
        int waited = await(task, listener, POLL_READABLE, &patience);
        if (waited < 0)
            return waited;
    }
    *result = socket_pop_arrival(listener);
    socket_set_owner(*result, task);
    listener->ops->accepted(listener);
    return 0;
}

int socket_shutdown(struct socket *socket, int how)
{
    if (!socket->ops->shutdown)
        return -EOPNOTSUPP;
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
        return -EINVAL;

    int result = socket->ops->shutdown(socket, how != SHUT_WR, how != SHUT_RD);
    socket_wake(socket, WAIT_ANY);
    return result;
}

long socket_send(struct task *task, struct socket *socket, struct message *message)
{
    struct patience patience = patience_of(socket, message->flags, socket->options.send_timeout);
    long sent = 0, result;

    do {
        result = socket->ops->send(task, socket, message);
        if (result == -EAGAIN) {
            result = await(task, socket, POLL_WRITABLE, &patience);
        } else if (result >= 0) {
            sent += result;
            if (socket->type != SOCK_STREAM || guest_io_left(message->io) == 0)
                return sent;
        }
    } while (result >= 0 && !(sent > 0 && socket->error));

    if (sent > 0)
        return sent;
    if (result == -EPIPE && socket->type == SOCK_STREAM && !(message->flags & MSG_NOSIGNAL))
        signal_raise_task(task, SIGPIPE);
    return result;
}

/* How many bytes a receive waits for. */
static size_t low_water(const struct socket *socket, const struct message *message)
{
    size_t wanted = guest_io_left(message->io);

    if (socket->type != SOCK_STREAM || message->flags & MSG_OOB)
        return 0;
    if (message->flags & MSG_PEEK && socket->family == AF_UNIX)
        return 0;
    return message->flags & MSG_WAITALL ? wanted : MIN(wanted, (size_t)socket_option(socket, OPTION_RECEIVE_LOW_WATER));
}

long socket_receive(struct task *task, struct socket *socket, struct message *message)
{
    struct patience patience = patience_of(socket, message->flags, socket->options.receive_timeout);
    size_t enough = low_water(socket, message);
    long received = 0, result;

    /* No error is ever queued as a message, and an urgent byte is either there or not. */
    if (message->flags & MSG_ERRQUEUE && socket_is_inet(socket))
        return -EAGAIN;
    if (message->flags & MSG_OOB)
        patience.timeout = -1;
    do {
        result = socket->ops->receive(task, socket, message);
        if (result == -EAGAIN) {
            result = await(task, socket, POLL_READABLE, &patience);
        } else if (result >= 0) {
            received += result;
            if (result == 0 || (size_t)received >= enough || message->at_boundary)
                return received;
        }
    } while (result >= 0 && !(received > 0 && socket->error && socket->received.count == 0));
    return received > 0 ? received : result;
}

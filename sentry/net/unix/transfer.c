/* How bytes and descriptors pass between Unix sockets. */
#include "sentry/net/socket/connection.h"
#include "sentry/net/socket/in_flight.h"
#include "sentry/net/socket/state.h"
#include "sentry/net/unix/host.h"
#include "sentry/task/task.h"

/* What Linux keeps back of the send buffer, in its bound on one datagram. */
#define DATAGRAM_MARGIN 32

static size_t room_at(const struct unix_socket *receiver, const struct unix_socket *sender)
{
    size_t buffer = socket_option(&sender->base, OPTION_SEND_BUFFER);

    return buffer - MIN(buffer, packet_queue_charge(&receiver->base.received));
}

/* As in Linux, poll waits for three quarters of the buffer, so that a writer is not woken for every read. */
static bool has_ample_room(const struct unix_socket *receiver, const struct unix_socket *sender)
{
    return 4 * packet_queue_charge(&receiver->base.received) <=
           (size_t)socket_option(&sender->base, OPTION_SEND_BUFFER);
}

int unix_stall(struct unix_socket *sender, struct unix_socket *receiver)
{
    receiver->has_stalled_senders = true;
    if (!list_is_linked(&sender->stalled_link))
        list_append(&sender->base.net->stalled_senders, &sender->stalled_link);
    return -EAGAIN;
}

/* A socket's threads may be stalled on several receivers, so there is one list, and everyone on it tries again. */
void unix_wake_stalled(struct unix_socket *receiver)
{
    struct list stalled = { 0 };

    if (!receiver->has_stalled_senders)
        return;
    receiver->has_stalled_senders = false;
    list_splice(&stalled, &receiver->base.net->stalled_senders);
    list_for_each_safe(sender, &stalled, struct unix_socket, stalled_link) {
        list_remove(&sender->stalled_link);
        socket_wake(&sender->base, POLL_WRITABLE);
    }
}

static void sign(const struct task *task, struct message *message)
{
    if (message->ancillary.credentials.pid == 0)
        message->ancillary.credentials =
            (struct ucred){ task->process->pid, task->cred->uid.real, task->cred->gid.real };
}

long unix_stream_send(struct task *task, struct socket *base, struct message *message)
{
    struct unix_socket *socket = unix_of(base), *peer = socket->peer;
    struct passed_files *files = message->ancillary.files;

    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    if (message->address.length > 0)
        return socket->is_connected ? -EISCONN : -EOPNOTSUPP;
    if (!socket->is_connected)
        return -ENOTCONN;
    if (base->write_shut)
        return -EPIPE;
    if (guest_io_left(message->io) == 0)
        return 0;
    if (base->host)
        return files ? -EPERM : host_connection_send(base->host, message);
    size_t room = room_at(peer, socket);
    if (room == 0)
        return -EAGAIN;

    sign(task, message);
    long sent = packet_queue_write_stream(&peer->base.received, message, room);
    if (sent <= 0)
        return sent;
    if (files)
        passed_files_take_off(files);
    socket_wake(&peer->base, POLL_READABLE);
    return sent;
}

long unix_stream_receive(struct task *task, struct socket *base, struct message *message)
{
    struct unix_socket *socket = unix_of(base), *peer = socket->peer;
    struct stream_read read = { .limit = SIZE_MAX, .splits_by_sender = socket_option(base, OPTION_PASS_CREDENTIALS) };

    if (!socket->is_connected || message->flags & MSG_OOB)
        return -EINVAL;
    if (base->received.count == 0 && base->error)
        return socket_take_error(base);
    if (base->received.count == 0)
        return base->read_shut ? 0 : -EAGAIN;

    long received = packet_queue_read_stream(&base->received, message, &read);
    const struct socket_address *source = peer ? &peer->name : &socket->peer_name;
    if (source->length > 0)
        message->address = *source;
    if (base->host)
        host_connection_refill(base->host);
    else if (peer && has_ample_room(socket, peer))
        socket_wake(&peer->base, POLL_WRITABLE);
    return received;
}

static int find_receiver(struct task *task, struct unix_socket *socket, const struct message *message,
                         struct unix_destination *destination)
{
    destination->socket = socket->peer;
    if (socket->base.type == SOCK_DGRAM && message->address.length > 0)
        return unix_find(task, socket, &message->address, destination);
    if (!socket->is_connected)
        return -ENOTCONN;
    if (socket->peer || socket->base.type != SOCK_DGRAM || unix_host_is_peer(socket))
        return 0;
    socket->is_connected = false;
    packet_queue_clear(&socket->base.received);
    return -ECONNREFUSED;
}

long unix_datagram_send(struct task *task, struct socket *base, struct message *message)
{
    struct unix_socket *socket = unix_of(base);
    struct unix_destination destination;
    size_t size = guest_io_left(message->io);
    struct packet *packet;

    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    if (base->error)
        return socket_take_error(base);
    if (size > (size_t)socket_option(base, OPTION_SEND_BUFFER) - DATAGRAM_MARGIN)
        return -EMSGSIZE;
    int result = unix_bind_for_credentials(socket);
    if (result == 0)
        result = find_receiver(task, socket, message, &destination);
    if (result < 0)
        return result;
    struct unix_socket *receiver = destination.socket;
    if (!receiver && base->type == SOCK_DGRAM)
        return unix_host_send(task, socket, message->address.length > 0 ? &destination.on_host : NULL, message);
    if (base->write_shut || receiver->base.read_shut)
        return -EPIPE;
    if (!unix_accepts_from(receiver, socket))
        return -EPERM;
    if (room_at(receiver, socket) == 0)
        return unix_stall(socket, receiver);

    sign(task, message);
    result = packet_from_message(&socket->name, message, &packet);
    if (result < 0)
        return result;
    if (packet->ancillary.files)
        passed_files_take_off(packet->ancillary.files);
    socket_deliver(&receiver->base, packet);
    return size;
}

long unix_datagram_receive(struct task *task, struct socket *base, struct message *message)
{
    if (message->flags & MSG_OOB)
        return -EOPNOTSUPP;
    if (base->type == SOCK_SEQPACKET && !unix_of(base)->is_connected)
        return -ENOTCONN;

    size_t before = base->received.count;
    long result = socket_receive_datagram(task, base, message);
    if (base->received.count < before)
        unix_wake_stalled(unix_of(base));
    if (base->host)
        host_connection_refill(base->host);
    return result;
}

static bool is_writable(struct unix_socket *socket)
{
    if (socket->base.host)
        return socket->base.write_shut || host_connection_is_writable(socket->base.host);
    if (!socket->peer || has_ample_room(socket->peer, socket))
        return !socket->base.is_listening;
    if (socket->base.type != SOCK_STREAM)
        unix_stall(socket, socket->peer);
    return false;
}

unsigned unix_ready(struct socket *base)
{
    struct unix_socket *socket = unix_of(base);
    unsigned events = socket_common_events(base);

    if (base->received.count > 0)
        events |= POLL_READABLE;
    if (base->type != SOCK_DGRAM && !socket->is_connected && !base->is_listening)
        events |= POLLHUP;
    return is_writable(socket) ? events | POLL_WRITABLE | POLLWRBAND : events;
}

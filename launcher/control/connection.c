#include "launcher/control/connection.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "state/state.h"

/* Room for the longest command line that Linux takes, however it is escaped. */
#define LONGEST_LINE (32 * MIB)
#define MOST_UNSENT LONGEST_LINE
/* Less than the host queues as one piece, so that a send takes all of it or none. */
#define PIECE (16 * KIB)

struct sockaddr_un connection_address(int folder)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" STATE_SOCKET, folder);
    return address;
}

static void take_turn_soon(struct connection *connection)
{
    loop_timer_set(connection->loop, &connection->next_turn, monotonic_now());
}

static void watch_socket(struct connection *connection)
{
    bool wants_input = !connection->has_no_more_input && connection->searched == connection->input.size;
    uint32_t events = (wants_input ? EPOLLIN : 0) | (connection->output.size ? EPOLLOUT : 0);

    connection->is_broken |= loop_watch(connection->loop, &connection->watch, connection->watch.fd, events) < 0;
    if (connection->is_broken || connection->searched < connection->input.size)
        take_turn_soon(connection);
}

/* Output to a peer that has gone is dropped, as what it sent before is still to be read. */
static void flush(struct connection *connection, const int *fds, size_t fd_count)
{
    struct buffer *output = &connection->output;
    size_t sent = 0;

    while (sent < output->size) {
        size_t size = MIN(output->size - sent, PIECE);
        int result = channel_send(connection->watch.fd, output->data + sent, size, fds, fd_count, MSG_DONTWAIT);

        if (result == -EAGAIN && !fd_count)
            break;
        connection->is_broken |= result < 0 && result != -EPIPE;
        sent = result < 0 ? output->size : sent + size;
        fd_count = 0;
    }
    if (sent)
        buffer_drop_front(output, sent);
}

void connection_send(struct connection *connection, json_t *message, const int *fds, size_t fd_count)
{
    json_append_line(&connection->output, message, JSON_COMPACT);
    json_decref(message);
    connection->is_broken |= connection->output.failed || connection->output.size > MOST_UNSENT;
    if (!connection->is_broken)
        flush(connection, fds, fd_count);
    if (connection->is_broken || connection->output.size)
        watch_socket(connection);
}

/* One line a turn, so that no peer keeps the loop to itself, and so that the callback is the last thing here. */
static void take_turn(struct connection *connection)
{
    struct buffer *input = &connection->input;
    const char *line = buffer_text(input) + connection->taken;
    const char *end = memchr(buffer_text(input) + connection->searched, '\n', input->size - connection->searched);

    if (connection->is_broken || input->failed || input->size > LONGEST_LINE) {
        connection->lost(connection);
        return;
    }

    AUTO_JSON json_t *message = end ? json_parse(line, end - line, JSON_DECODE_ANY, NULL) : NULL;
    if (end && !message && errno == ENOMEM) {
        connection->lost(connection);
        return;
    }
    if (end)
        connection->taken = end + 1 - input->data;
    connection->searched = end ? connection->taken : input->size;
    if (connection->taken && connection->searched == input->size) {
        buffer_drop_front(input, connection->taken);
        connection->searched = input->size;
        connection->taken = 0;
    }
    watch_socket(connection);
    if (end)
        connection->received(connection, message);
}

static void on_turn(struct loop_timer *timer)
{
    take_turn(container_of(timer, struct connection, next_turn));
}

/* A peer that has only stopped writing, as socat does, still gets its answers. */
static void receive(struct connection *connection, bool has_hung_up)
{
    struct channel_fds fds = { 0 };
    char bytes[4 * PIECE];
    long size = channel_receive(connection->watch.fd, bytes, sizeof(bytes), &fds, MSG_DONTWAIT);

    if (fds.count) {
        channel_fds_close(&connection->fds);
        connection->fds = fds;
    }
    if (size > 0)
        buffer_append(&connection->input, bytes, size);
    connection->has_no_more_input = size == 0;
    connection->is_broken |=
        (size < 0 && size != -EAGAIN) || (size == 0 && has_hung_up) || fds.count > CONTROL_MOST_FDS;
}

static void on_ready(struct loop_watch *watch, uint32_t events)
{
    struct connection *connection = container_of(watch, struct connection, watch);

    flush(connection, NULL, 0);
    if (connection->searched == connection->input.size)
        receive(connection, events & (EPOLLHUP | EPOLLERR));
    take_turn(connection);
}

int connection_open(struct connection *connection, struct loop *loop, int socket)
{
    connection->watch.ready = on_ready;
    connection->next_turn.expired = on_turn;

    int result = loop_watch(loop, &connection->watch, socket, EPOLLIN);
    if (result < 0)
        close(socket);
    else
        connection->loop = loop;
    return result;
}

void connection_close(struct connection *connection)
{
    struct loop *loop = TAKE(connection->loop);
    int socket = connection->watch.fd;

    if (!loop)
        return;
    loop_timer_cancel(loop, &connection->next_turn);
    loop_unwatch(loop, &connection->watch);
    close(socket);
    channel_fds_close(&connection->fds);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
}

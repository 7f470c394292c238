#include "launcher/control/client.h"

#include <sys/socket.h>

#include "base/host.h"

/* Only a launcher that has stopped taking connections makes one wait. */
#define CONNECT_PATIENCE_SECONDS 5

int control_connect(int folder)
{
    const struct timeval patience = { .tv_sec = CONNECT_PATIENCE_SECONDS };
    struct sockaddr_un address = connection_address(folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return errno == EAGAIN ? -ETIMEDOUT : -errno;
    return take_fd(&fd);
}

static int fail(struct control_call *call, int code)
{
    call->code = code;
    if (code == -ECONNRESET)
        return error_set(&call->error, "the sandbox has ended");
    if (code == -ETIMEDOUT)
        return error_set(&call->error, "the sandbox's launcher does not answer");
    if (code == -EPROTOTYPE)
        return error_set(&call->error, "the sandbox was started by another version of agentsentry");
    return error_set_errno(&call->error, code, "cannot reach the sandbox");
}

static void conclude(struct control_call *call)
{
    void (*answered)(struct control_call *) = TAKE(call->answered);

    if (answered)
        answered(call);
}

static void on_lost(struct connection *connection)
{
    struct control_call *call = container_of(connection, struct control_call, connection);

    if (call->answered)
        fail(call, -ECONNRESET);
    connection_close(connection);
    conclude(call);
}

static void on_message(struct connection *connection, json_t *message)
{
    struct control_call *call = container_of(connection, struct control_call, connection);
    const char *method = json_text_at(message, "method", NULL);
    const json_t *failure = json_object_get(message, "error");

    if (!call->answered || (method && !call->notified))
        return;
    if (method) {
        call->notified(call, method, json_object_get(message, "params"));
        return;
    }
    call->result = json_incref(json_object_get(message, "result"));
    call->code = (int)json_integer_at(failure, "code");
    error_set(&call->error, "%s", json_text_at(failure, "message", "out of memory"));
    conclude(call);
}

/* Takes over `id`, which may be NULL, and `params`. */
static void send_request(struct control_call *call, json_t *id, const char *method, json_t *params, const int *streams)
{
    if (json_object_set_new(params, "version", json_integer(CONTROL_VERSION)) < 0)
        json_decref(TAKE(params));
    connection_send(&call->connection,
                    json_pack("{ss so* ss so}", "jsonrpc", "2.0", "id", id, "method", method, "params", params),
                    streams, streams ? CONTROL_MOST_FDS : 0);
}

int control_call_begin(struct control_call *call, struct loop *loop, int socket, const char *method, json_t *params,
                       const int *streams)
{
    AUTO_JSON json_t *given = params;
    AUTO_JSON json_t *id = json_integer(1);
    AUTO_CLOSE int fd = socket;

    call->connection = (struct connection){ .received = on_message, .lost = on_lost };
    if (fd < 0 || !loop || !id || !given)
        return fail(call, fd < 0 ? fd : -ENOMEM);

    int result = connection_open(&call->connection, loop, take_fd(&fd));
    if (result < 0)
        return fail(call, result);
    send_request(call, TAKE(id), method, TAKE(given), streams);
    return 0;
}

void control_call_signal(struct control_call *call, int signo, enum signal_scope scope)
{
    if (call->connection.loop)
        send_request(call, NULL, "signal", json_pack("{si ss}", "signal", signo, "scope", control_scopes[scope]), NULL);
}

static void stop_waiting(struct control_call *call)
{
    loop_stop(call->own_loop);
}

static void on_impatience(struct loop_timer *timer)
{
    struct control_call *call = container_of(timer, struct control_call, patience);

    if (call->answered)
        fail(call, -ETIMEDOUT);
    conclude(call);
}

int control_ask(struct control_call *call, int socket, const char *method, json_t *params, int64_t patience)
{
    call->own_loop = loop_new();
    call->answered = stop_waiting;
    call->patience.expired = on_impatience;
    if (control_call_begin(call, call->own_loop, socket, method, params, NULL) < 0)
        return -1;
    loop_timer_set(call->own_loop, &call->patience, patience ? deadline_after(patience) : NO_DEADLINE);
    loop_run(call->own_loop);
    return call->result ? 0 : -1;
}

void control_call_end(struct control_call *call)
{
    connection_close(&call->connection);
    json_decref(TAKE(call->result));
    if (call->own_loop)
        loop_free(TAKE(call->own_loop));
}

#include "launcher/control/server.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"

#define MOST_CLIENTS 4096
/* Descriptors that clients must leave for the sandbox. */
#define RESERVED_FDS 128
/* A watcher that is this far behind misses events. */
#define WATCHER_BACKLOG MIB
#define ACCEPT_RETRY (100 * NS_PER_MS)

struct control_server {
    struct sandbox *sandbox;
    struct loop_watch listener;
    struct loop_timer retry;
    int socket;
    struct list clients;
    size_t client_count, most_clients, own_count;
    bool awaits_own_clients;
};

static void send_answer(struct client *client, json_t *id, const char *key, json_t *value)
{
    if (json_is_false(id))
        json_decref(value);
    else
        connection_send(&client->connection, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, key, value), NULL, 0);
}

void request_answer(const struct request *request, json_t *result)
{
    send_answer(request->client, request->id, "result", result);
}

void request_refuse(const struct request *request, enum control_error code, const char *format, ...)
{
    AUTO_BUFFER struct buffer message = { 0 };
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&message, format, arguments);
    va_end(arguments);
    send_answer(request->client, request->id, "error",
                json_pack("{si so}", "code", code, "message", json_from_text(buffer_text(&message))));
}

bool request_await(const struct request *request, enum awaited kind)
{
    if (request->client->awaited[kind]) {
        request_refuse(request, CONTROL_BAD_REQUEST, "this connection has such a request open; make another");
        return false;
    }
    request->client->awaited[kind] = json_incref(request->id);
    return true;
}

void client_answer(struct client *client, enum awaited kind, json_t *result)
{
    AUTO_JSON json_t *id = TAKE(client->awaited[kind]);

    send_answer(client, id ?: json_false(), "result", result);
}

void client_notify(struct client *client, const char *method, json_t *params)
{
    connection_send(&client->connection, json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", params),
                    NULL, 0);
}

static void answer_settling(struct client *client)
{
    const struct sandbox *sandbox = client->sandbox;
    json_t *keys = json_array();

    for (size_t index = 0; index < sandbox->busy_keys.count; index++)
        if (json_array_append_new(keys, control_text(sandbox->busy_keys.items[index])) < 0)
            json_decref(TAKE(keys));
    client_answer(client, AWAITS_SETTLING,
                  json_pack("{sb so}", "sealed", !sandbox->has_failed_to_settle, "writing", keys));
}

void control_answer_stats(struct sandbox *sandbox, uint32_t id, json_t *stats)
{
    list_for_each(client, &sandbox->server->clients, struct client, link) {
        if (client->stats_id == id) {
            client_answer(client, AWAITS_STATS, json_incref(stats));
            client_answer(client, AWAITS_PAUSE, json_object());
            if (client->awaited[AWAITS_SETTLING])
                answer_settling(client);
        }
    }
    json_decref(stats);
}

void control_answer_end(struct sandbox *sandbox, json_t *outcome)
{
    if (sandbox->server)
        list_for_each(client, &sandbox->server->clients, struct client, link)
            client_answer(client, AWAITS_END, json_incref(outcome));
    json_decref(outcome);
}

bool control_is_watched(const struct sandbox *sandbox)
{
    list_for_each(client, &sandbox->server->clients, struct client, link)
        if (client->is_watching)
            return true;
    return false;
}

void control_tell_watchers(struct sandbox *sandbox, json_t *entry, const char *text)
{
    list_for_each(client, &sandbox->server->clients, struct client, link) {
        if (client->connection.output.size > WATCHER_BACKLOG) {
            client->missed_events++;
        } else if (client->is_watching) {
            client_notify(client, "event",
                          json_pack("{sO so sI}", "entry", entry, "text", json_from_text(text), "missed",
                                    (json_int_t)client->missed_events));
            client->missed_events = 0;
        }
    }
    json_decref(entry);
}

bool control_await_own_clients(struct sandbox *sandbox)
{
    sandbox->server->awaits_own_clients = true;
    return sandbox->server->own_count > 0;
}

static void drop_client(struct client *client)
{
    struct control_server *server = client->sandbox->server;

    command_leave(&client->caller, false);
    connection_close(&client->connection);
    for (int kind = 0; kind < AWAITED_KINDS; kind++)
        json_decref(client->awaited[kind]);
    server->client_count--;
    server->own_count -= client->is_own;
    list_remove(&client->link);
    mem_free(client);
}

static void on_lost(struct connection *connection)
{
    struct client *client = container_of(connection, struct client, connection);
    struct sandbox *sandbox = client->sandbox;
    struct error error = { "out of memory" };

    /* The failure stands only if the command has not ended, and then nothing else cuts a connection of our own. */
    if (client->has_main && !commands_have_grace(sandbox))
        sandbox_fail(sandbox, &error);
    drop_client(client);
    if (sandbox->server->awaits_own_clients && sandbox->server->own_count == 0)
        loop_stop(sandbox->loop);
}

static void on_message(struct connection *connection, json_t *message)
{
    struct client *client = container_of(connection, struct client, connection);
    json_t *id = json_object_get(message, "id");
    const char *method = json_text_at(message, "method", NULL);
    bool has_id = json_is_string(id) || json_is_number(id);
    struct request request = { client, client->sandbox, has_id ? id : json_null(), json_object_get(message, "params") };

    if (!message) {
        request_refuse(&request, CONTROL_NOT_JSON, "send one JSON value a line");
    } else if (!method || (id && !has_id) || strcmp(json_text_at(message, "jsonrpc", ""), "2.0") != 0) {
        request_refuse(&request, CONTROL_BAD_REQUEST, "send one JSON-RPC 2.0 request a line");
    } else {
        request.id = id ?: json_false();
        if (json_integer_at(request.params, "version") == CONTROL_VERSION &&
            json_object_del(request.params, "version") == 0)
            method_call(&request, method);
        else
            request_refuse(&request, CONTROL_WRONG_VERSION,
                           "this sandbox speaks version %d of the control protocol, which `params.version` must name",
                           CONTROL_VERSION);
    }
}

/* Takes over `socket`. */
static struct client *add_client(struct sandbox *sandbox, int socket)
{
    AUTO_CLOSE int fd = socket;
    AUTO_FREE struct client *client = NEW(struct client);

    if (!client)
        return NULL;
    *client = (struct client){ .sandbox = sandbox, .connection = { .received = on_message, .lost = on_lost } };
    if (connection_open(&client->connection, sandbox->loop, take_fd(&fd)) < 0)
        return NULL;
    list_append(&sandbox->server->clients, &client->link);
    sandbox->server->client_count++;
    return TAKE(client);
}

int sandbox_connect(struct sandbox *sandbox)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    AUTO_CLOSE int other = ends[1];
    struct client *client = add_client(sandbox, ends[0]);
    if (!client)
        return -ENOMEM;
    client->is_own = true;
    sandbox->server->own_count++;
    return take_fd(&other);
}

/* A net gofer gives an address to each socket that it connects for a guest, so no grant leads here. */
static bool is_owner(int socket, socklen_t address_size)
{
    struct ucred peer;

    return address_size == sizeof(sa_family_t) &&
           getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static void on_connection(struct loop_watch *watch, uint32_t events)
{
    struct control_server *server = container_of(watch, struct control_server, listener);
    struct sockaddr_un address;
    socklen_t size = sizeof(address);
    AUTO_CLOSE int fd = accept4(watch->fd, (struct sockaddr *)&address, &size, SOCK_CLOEXEC);

    if (fd < 0 && errno != EAGAIN) {
        loop_unwatch(server->sandbox->loop, watch);
        loop_timer_set(server->sandbox->loop, &server->retry, deadline_after(ACCEPT_RETRY));
    }

    struct client *client = fd >= 0 && is_owner(fd, size) ? add_client(server->sandbox, take_fd(&fd)) : NULL;
    if (client && server->client_count > server->most_clients) {
        request_refuse(&(struct request){ .client = client, .id = json_null() }, CONTROL_FAILED,
                       "the sandbox has %zu clients, and takes no more until one has gone", server->most_clients);
        drop_client(client);
    }
}

static void on_retry(struct loop_timer *timer)
{
    struct control_server *server = container_of(timer, struct control_server, retry);

    if (loop_watch(server->sandbox->loop, &server->listener, server->socket, EPOLLIN) < 0)
        loop_timer_set(server->sandbox->loop, timer, deadline_after(ACCEPT_RETRY));
}

/* The sandbox's processes have started by now, so the higher limit on descriptors is the launcher's alone. */
int control_start(struct sandbox *sandbox)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    sandbox->server = NEW(struct control_server);
    if (!sandbox->server)
        return -ENOMEM;
    *sandbox->server = (struct control_server){
        .sandbox = sandbox,
        .listener.ready = on_connection,
        .retry.expired = on_retry,
        .socket = -1,
        .most_clients =
            MIN((limit.rlim_max - MIN(limit.rlim_max / 2, RESERVED_FDS)) / (1 + CONTROL_MOST_FDS), MOST_CLIENTS),
    };
    return 0;
}

int control_listen(struct sandbox *sandbox)
{
    struct control_server *server = sandbox->server;
    struct sockaddr_un address = connection_address(sandbox->stores.state.lock);

    unlink(address.sun_path);
    server->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->socket < 0 || bind(server->socket, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(server->socket, SOMAXCONN) < 0)
        return -errno;
    return loop_watch(sandbox->loop, &server->listener, server->socket, EPOLLIN);
}

void control_stop_listening(struct sandbox *sandbox)
{
    struct control_server *server = sandbox->server;

    if (!server)
        return;
    loop_timer_cancel(sandbox->loop, &server->retry);
    loop_unwatch(sandbox->loop, &server->listener);
    close_variable(&server->socket);
}

void control_free(struct sandbox *sandbox)
{
    if (!sandbox->server)
        return;
    list_for_each_safe(client, &sandbox->server->clients, struct client, link)
        drop_client(client);
    mem_free(TAKE(sandbox->server));
}

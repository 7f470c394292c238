#include "launcher/exec_server.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "launcher/sandbox.h"

#define BACKLOG 128

struct exec_server {
    struct sandbox *sandbox;
    struct loop_watch watch;
    struct list clients;
};

struct exec_client {
    struct sandbox *sandbox;
    struct list link;
    struct loop_watch watch;
    struct guest_command guest;
};

struct sockaddr_un exec_socket_address(int folder)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" EXEC_SOCKET_NAME, folder);
    return address;
}

static void close_watched(struct loop *loop, struct loop_watch *watch)
{
    int fd = watch->fd;

    loop_unwatch(loop, watch);
    close(fd);
}

static void drop_client(struct exec_client *client)
{
    sandbox_abandon(client->sandbox, &client->guest);
    close_watched(client->sandbox->loop, &client->watch);
    list_remove(&client->link);
    mem_free(client);
}

static void on_ended(struct guest_command *guest, const struct command_end *end)
{
    struct exec_client *client = container_of(guest, struct exec_client, guest);

    send(client->watch.fd, end, sizeof(*end), MSG_DONTWAIT | MSG_NOSIGNAL);
    drop_client(client);
}

static int spawn_for(struct exec_client *client, const struct exec_request *request, const struct channel_fds *fds)
{
    CLEANUP(command_unload) struct command command = { 0 };

    if (request->version != EXEC_PROTOCOL_VERSION || fds->count != SPAWN_FD_COUNT)
        return -EPROTONOSUPPORT;

    int result = command_load(&command, fds->fds[0]);
    return result < 0 ? result : sandbox_spawn(client->sandbox, &client->guest, &command, fds->fds + 1);
}

static void on_request(struct loop_watch *watch, uint32_t events)
{
    struct exec_client *client = container_of(watch, struct exec_client, watch);
    CLEANUP(channel_fds_close) struct channel_fds fds = { 0 };
    struct exec_request request;
    long size = channel_receive(watch->fd, &request, sizeof(request), &fds, MSG_DONTWAIT);

    if (size == -EAGAIN)
        return;
    if (size != sizeof(request)) {
        drop_client(client);
    } else if (client->guest.id) {
        sandbox_signal(client->sandbox, &client->guest, (int)request.signo, request.scope);
    } else {
        int result = spawn_for(client, &request, &fds);

        if (result < 0)
            on_ended(&client->guest, &(struct command_end){ .error = -result, .step = SPAWN_STEP_SETUP });
    }
}

static void on_connection(struct loop_watch *watch, uint32_t events)
{
    struct exec_server *server = container_of(watch, struct exec_server, watch);
    // cppcheck-suppress nullPointer ; the peer's address is optional
    AUTO_CLOSE int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
    AUTO_FREE struct exec_client *client = fd < 0 ? NULL : NEW(struct exec_client);

    if (!client)
        return;
    *client = (struct exec_client){ .sandbox = server->sandbox, .watch.ready = on_request, .guest.ended = on_ended };
    if (loop_watch(server->sandbox->loop, &client->watch, fd, EPOLLIN) < 0)
        return;
    take_fd(&fd);
    list_append(&server->clients, &client->link);
    client = NULL;
}

struct exec_server *exec_server_start(struct sandbox *sandbox)
{
    int folder = sandbox->stores.state.lock;
    struct sockaddr_un address = exec_socket_address(folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    AUTO_FREE struct exec_server *server = NEW(struct exec_server);

    unlinkat(folder, EXEC_SOCKET_NAME, 0);
    if (!server || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, BACKLOG) < 0)
        return NULL;
    *server = (struct exec_server){ .sandbox = sandbox, .watch.ready = on_connection };
    if (loop_watch(sandbox->loop, &server->watch, fd, EPOLLIN) < 0)
        return NULL;
    take_fd(&fd);
    return TAKE(server);
}

void exec_server_stop(struct exec_server *server)
{
    if (!server)
        return;
    list_for_each_safe(client, &server->clients, struct exec_client, link)
        drop_client(client);
    unlinkat(server->sandbox->stores.state.lock, EXEC_SOCKET_NAME, 0);
    close_watched(server->sandbox->loop, &server->watch);
    mem_free(server);
}

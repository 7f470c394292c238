#include "cli/run/exec_client.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/run/foreground.h"
#include "launcher/exec_server.h"

struct stand_in {
    struct loop *loop;
    struct foreground foreground;
    struct loop_watch watch;
    struct command_end end;
};

static void on_signal(struct foreground *foreground, int signo, enum signal_scope scope)
{
    const struct stand_in *stand_in = container_of(foreground, struct stand_in, foreground);
    const struct exec_request request = { EXEC_PROTOCOL_VERSION, signo, scope };

    send(stand_in->watch.fd, &request, sizeof(request), MSG_NOSIGNAL);
}

/* A sandbox that goes away without a word has taken the command with it. */
static void on_reply(struct loop_watch *watch, uint32_t events)
{
    struct stand_in *stand_in = container_of(watch, struct stand_in, watch);

    if (channel_receive(watch->fd, &stand_in->end, sizeof(stand_in->end), NULL, 0) != sizeof(stand_in->end))
        stand_in->end = (struct command_end){ .status = SIGKILL };
    loop_stop(stand_in->loop);
}

static int send_command(struct stand_in *stand_in, int socket, struct command *command)
{
    const struct exec_request request = { .version = EXEC_PROTOCOL_VERSION };
    const int *streams = stand_in->foreground.streams;

    command->terminal_mask = stand_in->foreground.terminal_mask;

    AUTO_CLOSE int stored = command_store(command);
    const int fds[SPAWN_FD_COUNT] = { stored, streams[0], streams[1], streams[2] };
    int result = stored < 0 ? stored : channel_send(socket, &request, sizeof(request), fds, SPAWN_FD_COUNT, 0);

    return result < 0 ? result : loop_watch(stand_in->loop, &stand_in->watch, socket, EPOLLIN);
}

int exec_client_run(int socket, struct command *command, bool force_terminal, struct command_end *end,
                    struct error *error)
{
    struct stand_in stand_in = { .loop = loop_new(), .foreground.on_signal = on_signal, .watch.ready = on_reply };

    if (!stand_in.loop)
        return error_set(error, "out of memory or descriptors");

    int result = foreground_begin(&stand_in.foreground, stand_in.loop, force_terminal, error);
    if (result == 0 && (result = send_command(&stand_in, socket, command)) < 0)
        result = error_set_errno(error, result, "cannot start %s in the sandbox", command->arguments[0]);
    if (result == 0) {
        foreground_release_streams(&stand_in.foreground);
        loop_run(stand_in.loop);
    }
    foreground_end(&stand_in.foreground, stand_in.loop);
    loop_free(stand_in.loop);
    *end = stand_in.end;
    return result;
}

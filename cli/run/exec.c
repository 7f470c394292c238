/* agentsentry exec: stands in for one more command in a running sandbox. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/commands.h"
#include "cli/options/options.h"
#include "cli/run/exec_server.h"
#include "cli/run/foreground.h"
#include "cli/run/sandbox.h"
#include "cli/support/say.h"

/* A sandbox that has just been started has its lock a moment before it has its socket. */
#define CONNECT_ATTEMPTS 200
#define CONNECT_RETRY_MICROSECONDS 10000

struct stand_in {
    struct loop *loop;
    struct foreground foreground;
    struct loop_watch watch;
    struct command_end end;
};

static int connect_to(const char *name, struct error *error)
{
    for (int attempt = 0; attempt < CONNECT_ATTEMPTS; attempt++) {
        CLEANUP(state_close) struct sandbox_state state = STATE_CLOSED;

        if (state_open(&state, name, error) < 0)
            return -1;
        if (!state.running)
            return error_set(error, "sandbox %s is not running; go on from it with `agentsentry run --name %s`", name,
                             name);

        AUTO_CLOSE int folder = open(state.folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        struct sockaddr_un address = exec_socket_address(folder);

        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
            return take_fd(&fd);
        error_set_errno(error, errno, "cannot reach sandbox %s", name);
        usleep(CONNECT_RETRY_MICROSECONDS);
    }
    return -1;
}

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

static int send_command(struct stand_in *stand_in, int socket, const struct settings *settings, struct command *command)
{
    const struct exec_request request = { .version = EXEC_PROTOCOL_VERSION };
    const int *streams = stand_in->foreground.streams;
    AUTO_STRINGS struct strings variables = { 0 };

    strings_set_variables(&variables, strings_list(&settings->file_variables));
    strings_set_variables(&variables, strings_list(&settings->variables));
    command->environment = strings_list(&variables);
    command->terminal_mask = stand_in->foreground.terminal_mask;

    AUTO_CLOSE int stored = variables.failed ? -ENOMEM : command_store(command);
    const int fds[SPAWN_FD_COUNT] = { stored, streams[0], streams[1], streams[2] };
    int result = stored < 0 ? stored : channel_send(socket, &request, sizeof(request), fds, SPAWN_FD_COUNT, 0);

    return result < 0 ? result : loop_watch(stand_in->loop, &stand_in->watch, socket, EPOLLIN);
}

static int stand_in_for(const char *name, const struct settings *settings, const char **arguments)
{
    struct command command = { .arguments = arguments, .directory = settings->directory ? settings->directory : "" };
    struct stand_in stand_in = { .foreground.on_signal = on_signal, .watch.ready = on_reply };
    struct error error;

    AUTO_CLOSE int socket = connect_to(name, &error);
    if (socket < 0)
        return say_failure(&error);
    stand_in.loop = loop_new();
    if (!stand_in.loop) {
        error_set(&error, "out of memory or descriptors");
        return say_failure(&error);
    }

    int result = foreground_begin(&stand_in.foreground, stand_in.loop, settings->force_terminal, &error);
    if (result == 0 && (result = send_command(&stand_in, socket, settings, &command)) < 0)
        error_set_errno(&error, result, "cannot start %s in sandbox %s", arguments[0], name);
    if (result == 0) {
        foreground_release_streams(&stand_in.foreground);
        loop_run(stand_in.loop);
    }
    foreground_end(&stand_in.foreground, stand_in.loop);
    loop_free(stand_in.loop);
    if (result < 0)
        return say_failure(&error);

    int exit_code = command_end_explain(&stand_in.end, arguments[0],
                                        *command.directory ? command.directory : "the sandbox's directory", &error);
    if (stand_in.end.error)
        say("%s", error.message);
    return exit_code;
}

/* Flags may stand before the name, as with Docker, or after it. */
int command_exec(int argc, char **argv)
{
    CLEANUP(settings_free) struct settings settings = { 0 };
    struct error error;
    char **next = argv + 1;
    const char *name = NULL;
    int flag_count = options_parse(&settings, OPTIONS_OF_EXEC, next, &error);

    if (flag_count >= 0 && next[flag_count] && (flag_count == 0 || strcmp(next[flag_count - 1], "--") != 0)) {
        name = next[flag_count];
        next += flag_count + 1;
        flag_count = options_parse(&settings, OPTIONS_OF_EXEC, next, &error);
    }
    if (flag_count == OPTIONS_WANT_HELP)
        return COMMAND_WANTS_HELP;
    if (flag_count >= 0 && (!name || !next[flag_count]))
        flag_count = error_set(&error, "write `agentsentry exec NAME -- COMMAND`; `agentsentry ls` lists the names");
    return flag_count < 0 ? say_failure(&error) : stand_in_for(name, &settings, (const char **)next + flag_count);
}

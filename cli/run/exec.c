/* agentsentry exec: stands in for one more command in a running sandbox. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/commands.h"
#include "cli/run/exec_client.h"
#include "launcher/exec_server.h"
#include "launcher/sandbox.h"
#include "support/say.h"

/* A sandbox that has just been started has its lock a moment before it has its socket. */
#define CONNECT_ATTEMPTS 200
#define CONNECT_RETRY_MICROSECONDS 10000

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

static int stand_in_for(const char *name, const struct settings *settings, const char **arguments)
{
    struct command command = { .arguments = arguments, .directory = settings->directory ? settings->directory : "" };
    AUTO_STRINGS struct strings variables = { 0 };
    struct error error = { "out of memory" };
    struct command_end end;

    strings_set_variables(&variables, strings_list(&settings->file_variables));
    strings_set_variables(&variables, strings_list(&settings->variables));
    command.environment = strings_list(&variables);

    AUTO_CLOSE int socket = variables.failed ? -1 : connect_to(name, &error);
    if (socket < 0 || exec_client_run(socket, &command, settings->force_terminal, &end, &error) < 0)
        return say_failure(&error);

    int exit_code = command_end_explain(&end, arguments[0],
                                        *command.directory ? command.directory : "the sandbox's directory", &error);
    if (end.error)
        say("%s", error.message);
    return exit_code;
}

int command_exec(const struct invocation *call, struct error *error)
{
    CLEANUP(settings_free) struct settings settings = { 0 };

    if (invocation_apply(call, &settings, error) < 0)
        return -1;
    return stand_in_for(call->id, &settings, (const char **)call->rest);
}

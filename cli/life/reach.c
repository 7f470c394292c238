#include "cli/life/reach.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "state/ending.h"
#include "support/files.h"
#include "support/say.h"

/* A sandbox has its lock for a while before it has its socket, and for a while after. */
#define CONNECT_PATIENCE (10 * NS_PER_SECOND)
#define RETRY_MICROSECONDS 5000

static int explain_absence(const struct sandbox_state *state, struct error *error)
{
    AUTO_BUFFER struct buffer why = { 0 };
    int ending = ending_read(state);

    if (ending == ENDING_KILLED)
        buffer_append_text(&why, ": its launcher was killed");
    else if (ending != ENDING_UNKNOWN)
        buffer_format(&why, ": it ended with status %d", ending);
    return error_set(error, "sandbox %s is not running%s; %s %s`", state->name, buffer_text(&why),
                     folder_has(state->folder, STATE_LOG) ? "see its output with `agentsentry logs"
                                                          : "go on from it with `agentsentry run -d --name",
                     state->name);
}

int reach_launcher(struct sandbox_state *state, const char *name, struct error *error)
{
    int result = -ENOENT;

    for (int64_t deadline = deadline_after(CONNECT_PATIENCE); monotonic_now() < deadline; usleep(RETRY_MICROSECONDS)) {
        state_close(state);
        if (state_open(state, name, error) < 0)
            return -1;
        if (!state->running)
            return explain_absence(state, error);

        AUTO_CLOSE int folder = open(state->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        result = control_connect(folder);
        if (result != -ENOENT && result != -ECONNREFUSED)
            break;
    }
    if (result == -EPROTOTYPE)
        return error_set(error, "sandbox %s was started by another version of agentsentry; end it and start it again",
                         name);
    return result < 0 ? error_set_errno(error, result, "cannot reach sandbox %s", name) : result;
}

pid_t reach_pid(int socket)
{
    struct ucred launcher = { 0 };

    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &launcher, &(socklen_t){ sizeof(launcher) });
    return launcher.pid;
}

bool reach_is_suspended(int socket)
{
    AUTO_BUFFER struct buffer status = { 0 };
    char folder[32];

    snprintf(folder, sizeof(folder), "/proc/%d", reach_pid(socket));
    return read_control_file(folder, "status", &status) == 0 && strstr(buffer_text(&status), "\nState:\tT");
}

int reach_connect(struct sandbox_state *state, const char *name, struct error *error)
{
    AUTO_CLOSE int socket = reach_launcher(state, name, error);

    if (socket >= 0 && reach_is_suspended(socket))
        return error_set(error,
                         "sandbox %s is suspended, as by Ctrl-Z; type `fg` in its terminal, or `agentsentry stop %s`",
                         name, name);
    return take_fd(&socket);
}

json_t *reach_ask(const char *name, const char *method, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    AUTO_CALL struct control_call call = { 0 };
    int socket = reach_connect(&state, name, error);

    if (socket >= 0 && control_ask(&call, socket, method, json_object(), ANSWER_PATIENCE) < 0)
        error_set(error, "%s: %s", name, call.error.message);
    return TAKE(call.result);
}

int reach_await_end(const char *name, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;

    for (int socket; (socket = reach_launcher(&state, name, error)) >= 0;) {
        AUTO_CALL struct control_call call = { 0 };

        if (control_ask(&call, socket, "wait", json_object(), 0) == 0)
            return (int)json_integer_at(call.result, "exit_code");
        *error = call.error;
        if (call.code != -ECONNRESET)
            return error_prefix(error, "%s", name);
        usleep(RETRY_MICROSECONDS);
    }
    if (!state.name || state.running)
        return -1;

    int ending = ending_read(&state);
    if (ending == ENDING_UNKNOWN)
        return error_set(error, "sandbox %s is not running, and has no exit status on record", name);
    return ending == ENDING_KILLED ? EXIT_SIGNAL_BASE + SIGKILL : ending;
}

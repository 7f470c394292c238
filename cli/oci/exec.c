/*
 * `exec`. Engines signal and reap the pid in the pid file, so a stand-in on the host passes signals on and exits with
 * the guest's status. The launcher kills the guest if the stand-in vanishes.
 */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/oci/launcher.h"
#include "cli/run/exec_client.h"
#include "cli/run/exec_server.h"
#include "cli/support/say.h"

static int override_user(json_t *process, const char *text, struct error *error)
{
    unsigned uid;
    unsigned gid = 0;
    int length = 0;

    sscanf(text, "%9u%n:%9u%n", &uid, &length, &gid, &length); // NOLINT(cert-err34-c): nine digits cannot overflow
    if (length == 0 || text[length])
        return error_set(error, "--user takes UID[:GID], as numbers");
    return json_object_set_new(process, "user", json_pack("{sI sI}", "uid", (json_int_t)uid, "gid", (json_int_t)gid));
}

/* The container's own process, but for what the command line says. */
static json_t *describe_from_flags(const struct container *container, const struct invocation *call,
                                   struct error *error)
{
    AUTO_JSON json_t *process = json_deep_copy(json_object_get(container_config(container), "process"));
    char **words = call->operands + (call->operands[0] && strcmp(call->operands[0], "--") == 0);
    json_t *arguments = json_array();

    if (!json_object_get(process, "env"))
        json_object_set_new(process, "env", json_array());
    for (size_t i = 0; i < call->variables.count; i++)
        json_array_append_new(json_object_get(process, "env"), json_string_nocheck(call->variables.items[i]));
    for (; *words; words++)
        json_array_append_new(arguments, json_string_nocheck(*words));
    json_object_set_new(process, "args", arguments);
    json_object_set_new(process, "terminal", json_boolean(call->flags[FLAG_TTY]));
    if (call->flags[FLAG_CWD])
        json_object_set_new(process, "cwd", json_string_nocheck(call->flags[FLAG_CWD]));
    error_set(error, "out of memory");
    return call->flags[FLAG_USER] && override_user(process, call->flags[FLAG_USER], error) < 0 ? NULL : TAKE(process);
}

static int connect_to_launcher(const struct container *container, struct error *error)
{
    enum container_status status = container_status(container);
    struct sockaddr_un address = exec_socket_address(container->folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (status != STATUS_RUNNING)
        return error_set(error, "cannot exec in a container that is %s", container_status_name(status));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_set_errno(error, errno, "cannot reach container %s", container->id);
    return take_fd(&fd);
}

static int stand_in(int launcher, struct oci_process *process, struct error *error)
{
    struct command_end end;

    if (exec_client_run(launcher, &process->command, process->wants_terminal, &end, error) < 0)
        return -1;
    int status = oci_process_explain(process, &end, error);
    if (end.error)
        say("%s", error->message);
    return status;
}

static int stand_in_detached(int launcher, struct oci_process *process, const char *console_socket, int handshake)
{
    struct error error;

    setsid();
    bool is_ready = !console_socket || oci_process_take_console(process, console_socket, &error) == 0;
    handshake_pass(handshake, is_ready ? NULL : &error);
    if (!is_ready || handshake_await(handshake, &error) < 0)
        return EXIT_OUR_FAILURE;
    int status = stand_in(launcher, process, &error);
    return status < 0 ? say_failure(&error) : status;
}

static int detach(int launcher, struct oci_process *process, const struct invocation *call, struct error *error)
{
    int ends[2];

    if (process->wants_terminal != (call->flags[FLAG_CONSOLE_SOCKET] != NULL))
        return error_set(error, "a detached process with a terminal needs --console-socket, and no other takes it");
    int result = channel_pair(ends);
    pid_t pid = result < 0 ? result : (pid_t)host_result(fork());
    if (pid < 0)
        return error_set_errno(error, pid, "cannot start a process");
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        _exit(stand_in_detached(launcher, process, call->flags[FLAG_CONSOLE_SOCKET], ends[1]));

    AUTO_CLOSE int handshake = ends[0];
    if (handshake_await(handshake, error) < 0 || write_pid_file(call->flags[FLAG_PID_FILE], pid, error) < 0)
        return -1;
    handshake_pass(handshake, NULL);
    return 0;
}

int oci_exec(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    CLEANUP(oci_process_free) struct oci_process process = { 0 };
    const char *file = call->flags[FLAG_PROCESS];

    if (container_open(&container, call, call->id, error) < 0)
        return -1;
    AUTO_JSON json_t *given = file ? config_load(file, error) : describe_from_flags(&container, call, error);
    if (!given || oci_process_read(&process, given, json_text_at(container.record, "rootfs", ""), error) < 0)
        return -1;
    AUTO_CLOSE int launcher = connect_to_launcher(&container, error);
    if (launcher < 0)
        return -1;
    process.wants_terminal |= call->flags[FLAG_TTY] != NULL;
    if (call->flags[FLAG_DETACH])
        return detach(launcher, &process, call, error);
    return write_pid_file(call->flags[FLAG_PID_FILE], getpid(), error) < 0 ? -1 : stand_in(launcher, &process, error);
}

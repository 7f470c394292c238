/*
 * `exec`. Engines signal and reap the pid in the pid file, so a stand-in on the host passes signals on and exits with
 * the guest's status. The launcher kills the guest if the stand-in vanishes.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/container.h"
#include "cli/oci/handshake.h"
#include "cli/oci/process.h"
#include "cli/run/foreground.h"
#include "support/say.h"
#include "support/units.h"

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

static void append_texts(json_t *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        json_array_append_new(list, json_string_nocheck(*texts));
}

static int add_groups(json_t *process, const struct strings *groups, struct error *error)
{
    json_t *list = json_ensure_member(json_ensure_member(process, "user", json_object), "additionalGids", json_array);
    uint64_t gid;

    for (size_t i = 0; i < groups->count; i++) {
        if (parse_count(groups->items[i], UINT32_MAX - 1, &gid, error) < 0)
            return error_prefix(error, "--additional-gids");
        json_array_append_new(list, json_integer((json_int_t)gid));
    }
    return 0;
}

/* The container's own process, but for what the command line says. */
static json_t *describe_from_flags(const struct container *container, const struct invocation *call,
                                   struct error *error)
{
    static const char *const sets[] = { "bounding", "permitted", "effective" };
    AUTO_JSON json_t *process = json_deep_copy(json_object_get(container_config(container), "process"));

    json_object_del(process, "args");
    append_texts(json_ensure_member(process, "args", json_array), (const char *const *)call->rest);
    append_texts(json_ensure_member(process, "env", json_array), strings_list(&call->variables));
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        append_texts(json_ensure_member(json_ensure_member(process, "capabilities", json_object), sets[i], json_array),
                     strings_list(&call->capabilities));
    json_object_set_new(process, "terminal", json_boolean(call->tty));
    if (call->no_new_privs)
        json_object_set_new(process, "noNewPrivileges", json_true());
    if (call->cwd)
        json_object_set_new(process, "cwd", json_string_nocheck(call->cwd));
    error_set(error, "container %s is still being created", container->id);
    if (call->user && override_user(process, call->user, error) < 0)
        return NULL;
    return add_groups(process, &call->groups, error) < 0 ? NULL : TAKE(process);
}

/* Every process of a container starts with the limits and the label of its first. */
static int check_same_confinement(const struct container *container, const json_t *given, struct error *error)
{
    static const char *const keys[] = { "rlimits", "selinuxLabel" };

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const json_t *value = json_object_get(given, keys[i]);
        if ((json_array_size(value) > 0 || json_string_length(value) > 0) &&
            !json_equal(value, config_at(container_config(container), "process", keys[i])))
            return error_set(error, "process.%s cannot differ from the container's own; leave it out", keys[i]);
    }
    return 0;
}

static int connect_to_launcher(const struct container *container, struct error *error)
{
    enum container_status status = container_status(container);

    if (status != STATUS_RUNNING)
        return error_set(error, "cannot exec in a container that is %s", container_status_name(status));

    int socket = control_connect(container->folder);
    return socket < 0 ? error_set_errno(error, socket, "cannot reach container %s", container->id) : socket;
}

static int stand_in(int launcher, const struct oci_process *process)
{
    struct foreground foreground = { .forces_terminal = process->wants_terminal, .is_quiet = true };

    return foreground_run(&foreground, launcher, &(struct spawn){ .command = process->command }, NULL);
}

static int stand_in_detached(int launcher, struct oci_process *process, const char *console_socket, int handshake)
{
    struct error error;

    setsid();
    bool is_ready = !console_socket || oci_process_take_console(process, console_socket, &error) == 0;
    handshake_pass(handshake, is_ready ? NULL : &error);
    if (!is_ready || handshake_await(handshake, &error) < 0)
        return EXIT_OUR_FAILURE;
    return stand_in(launcher, process);
}

static int detach(int launcher, struct oci_process *process, const struct invocation *call, struct error *error)
{
    AUTO_CLOSE int handshake = -1;

    if (process->wants_terminal != (call->console_socket != NULL))
        return error_set(error, "a detached process with a terminal needs --console-socket, and no other takes it");
    pid_t pid = handshake_fork(&handshake, error);
    if (pid < 0)
        return -1;
    if (pid == 0)
        _exit(stand_in_detached(launcher, process, call->console_socket, handshake));
    if (handshake_await(handshake, error) < 0 || write_pid_file(call->pid_file, pid, error) < 0)
        return -1;
    handshake_pass(handshake, NULL);
    return 0;
}

int oci_exec(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    CLEANUP(oci_process_free) struct oci_process process = { 0 };
    const char *file = call->process;

    if (container_open(&container, call, call->id, error) < 0)
        return -1;
    AUTO_JSON json_t *given = file ? config_load(file, error) : describe_from_flags(&container, call, error);
    if (!given || check_same_confinement(&container, given, error) < 0 ||
        oci_process_read(&process, given, json_text_at(container.record, "rootfs", ""), error) < 0)
        return -1;
    AUTO_CLOSE int launcher = connect_to_launcher(&container, error);
    if (launcher < 0)
        return -1;
    process.wants_terminal |= call->tty;
    if (call->detach)
        return detach(launcher, &process, call, error);
    return write_pid_file(call->pid_file, getpid(), error) < 0 ? -1 : stand_in(take_fd(&launcher), &process);
}

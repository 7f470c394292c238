#include "cli/oci/launcher.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "base/memory.h"
#include "cli/oci/handshake.h"
#include "cli/oci/isolation.h"
#include "cli/run/foreground.h"
#include "support/say.h"

struct launcher {
    const struct launch *launch;
    struct sandbox sandbox;
    struct foreground foreground;
    struct guest_command init;
    struct loop_watch orders;
    enum container_status status;
};

static bool change_status(struct launcher *launcher, enum container_status from, enum container_status to)
{
    if (launcher->status != from || sandbox_set_paused(&launcher->sandbox, to == STATUS_PAUSED) < 0)
        return false;
    launcher->status = to;
    return true;
}

static uint64_t changed_limit(uint64_t limit, int64_t given)
{
    return given == 0 ? limit : (uint64_t)MAX(given, 0);
}

static bool take_limits(struct launcher *launcher, const struct order *order)
{
    struct policy_limits *limits = &launcher->sandbox.settings->policy.limits;

    limits->memory_bytes = changed_limit(limits->memory_bytes, order->memory_bytes);
    limits->millicpus = changed_limit(limits->millicpus, order->millicpus);
    limits->tasks = changed_limit(limits->tasks, order->tasks);
    return sandbox_send_limits(&launcher->sandbox) == 0;
}

static bool obey(struct launcher *launcher, const struct order *order)
{
    switch (order->kind) {
    case ORDER_START:
        return change_status(launcher, STATUS_CREATED, STATUS_RUNNING);
    case ORDER_PAUSE:
        return change_status(launcher, STATUS_RUNNING, STATUS_PAUSED);
    case ORDER_RESUME:
        return change_status(launcher, STATUS_PAUSED, STATUS_RUNNING);
    case ORDER_LIMITS:
        return take_limits(launcher, order);
    case ORDER_SIGNAL:
    case ORDER_SIGNAL_ALL:
        /* This one must work even if the sentry does not. */
        if (order->signo == SIGKILL)
            sandbox_stop(&launcher->sandbox, END_SIGNALED, EXIT_SIGNAL_BASE + SIGKILL);
        else
            sandbox_signal(&launcher->sandbox, &launcher->init, (int)order->signo,
                           order->kind == ORDER_SIGNAL ? SIGNAL_SCOPE_PROCESS : SIGNAL_SCOPE_SANDBOX);
        return launcher->status != STATUS_STOPPED;
    default:
        return order->kind == ORDER_STATUS;
    }
}

static void on_order(struct loop_watch *watch, uint32_t events)
{
    struct launcher *launcher = container_of(watch, struct launcher, orders);
    CLEANUP(channel_fds_close) struct channel_fds fds = { 0 };
    struct order_reply reply = { .status = launcher->status };
    struct order order;

    if (channel_receive(watch->fd, &order, sizeof order, &fds, MSG_DONTWAIT) != sizeof order || fds.count != 1)
        return;
    reply.was_obeyed = order.version == ORDER_PROTOCOL_VERSION && obey(launcher, &order);
    send(fds.fds[0], &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int take_orders(struct launcher *launcher, struct error *error)
{
    struct sockaddr_un address = container_socket_address(launcher->launch->container->folder);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        loop_watch(launcher->sandbox.loop, &launcher->orders, fd, EPOLLIN) < 0)
        return error_set_errno(error, errno, "cannot make a socket in %s", launcher->launch->container->path);
    take_fd(&fd);
    return 0;
}

static void on_loaded(struct guest_command *init)
{
    struct launcher *launcher = container_of(init, struct launcher, init);
    struct error error;

    if (launcher->status != STATUS_CREATING)
        return;
    if (take_orders(launcher, &error) == 0) {
        handshake_pass(launcher->launch->handshake, NULL);
        if (handshake_await(launcher->launch->handshake, &error) == 0) {
            launcher->status = STATUS_CREATED;
            return;
        }
    }
    sandbox_fail(&launcher->sandbox, EXIT_OUR_FAILURE, &error);
}

static void on_ended(struct guest_command *init, const struct command_end *end)
{
    struct launcher *launcher = container_of(init, struct launcher, init);
    struct error error;
    int exit_code = oci_process_explain(&launcher->launch->bundle->process, end, &error);

    if (end->error)
        sandbox_fail(&launcher->sandbox, exit_code, &error);
    else
        sandbox_stop(&launcher->sandbox, WIFSIGNALED(end->status) ? END_SIGNALED : END_EXITED, exit_code);
    if (launcher->status != STATUS_CREATING)
        launcher->status = STATUS_STOPPED;
}

static void on_signal(struct foreground *foreground, int signo, enum signal_scope scope)
{
    struct launcher *launcher = container_of(foreground, struct launcher, foreground);

    sandbox_signal(&launcher->sandbox, &launcher->init, signo, scope);
}

/* The sandbox is paused first, so that the program is loaded, and any fault in it known, before `start` lets it run. */
static int load_init(struct launcher *launcher, struct error *error)
{
    struct oci_process *process = &launcher->launch->bundle->process;
    struct sandbox *sandbox = &launcher->sandbox;

    if (foreground_begin(&launcher->foreground, sandbox->loop, process->wants_terminal, error) < 0)
        return -1;
    process->command.terminal_mask = launcher->foreground.terminal_mask;
    int result = sandbox_set_paused(sandbox, true);
    if (result == 0)
        result = sandbox_spawn(sandbox, &launcher->init, &process->command, launcher->foreground.streams);
    if (result < 0)
        return error_set_errno(error, result, "cannot start %s", process->command.arguments[0]);
    foreground_release_streams(&launcher->foreground);
    return 0;
}

static int run_sandbox(const struct launch *launch)
{
    struct launcher launcher = {
        .launch = launch,
        .foreground.on_signal = on_signal,
        .init = { .loaded = on_loaded, .ended = on_ended },
        .orders.ready = on_order,
    };
    struct sandbox *sandbox = &launcher.sandbox;
    struct error error;

    bundle_read_name_servers(launch->bundle);
    if (sandbox_start_container(sandbox, &launch->bundle->settings, launch->container->id, launch->container->folder) ==
        0) {
        if (load_init(&launcher, &error) < 0)
            sandbox_fail(sandbox, EXIT_OUR_FAILURE, &error);
        sandbox_wait(sandbox);
        foreground_end(&launcher.foreground, sandbox->loop);
    }
    if (launcher.status == STATUS_CREATING && sandbox->outcome.error) {
        handshake_pass(launch->handshake, &sandbox->error);
        sandbox->error_is_said = true;
    }
    return sandbox_finish(sandbox);
}

static int settle_in(const struct launch *launch, struct error *error)
{
    struct bundle *bundle = launch->bundle;
    char hostname[HOST_NAME_MAX + 1] = "";

    if (launch->is_detached)
        setsid();
    if (launch->console_socket && oci_process_take_console(&bundle->process, launch->console_socket, error) < 0)
        return -1;
    /* A pod's containers have their name from the namespace that they join. */
    gethostname(hostname, sizeof hostname);
    const char *given = json_text_at(bundle->config, "hostname", "");
    bundle->settings.policy.identity.hostname = mem_strdup(*given ? given : hostname);
    if (chdir("/") < 0)
        return error_set_errno(error, errno, "cannot leave the bundle");
    return isolation_take_label(bundle->config, error);
}

int launcher_main(const struct launch *launch)
{
    struct error error;

    if (settle_in(launch, &error) == 0)
        return run_sandbox(launch);
    handshake_pass(launch->handshake, &error);
    return EXIT_OUR_FAILURE;
}

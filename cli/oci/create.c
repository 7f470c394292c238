/* `create`, and `run`, which goes on from it. launcher.h shows how the work is shared with the launcher. */
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "cli/oci/cgroup.h"
#include "cli/oci/hooks.h"
#include "cli/oci/launcher.h"
#include "cli/support/say.h"

static int check_terminal(const struct launch *launch, struct error *error)
{
    bool wants_terminal = launch->bundle->process.wants_terminal;

    if (launch->console_socket && (!wants_terminal || !launch->is_detached))
        return error_set(error, "--console-socket is for a detached container whose process.terminal is true");
    if (!launch->console_socket && wants_terminal && launch->is_detached)
        return error_set(error, "process.terminal is true, so a detached container needs --console-socket");
    return 0;
}

static const char *cgroups_path(const struct bundle *bundle)
{
    return json_text_at(json_object_get(bundle->config, "linux"), "cgroupsPath", "");
}

/* Without a cgroup the sentry enforces memory, CPU time and tasks itself, as under `agentsentry run`. */
static int write_record(const struct launch *launch, const struct invocation *call, struct error *error)
{
    struct bundle *bundle = launch->bundle;
    json_t *cgroup;

    if (cgroup_plan(cgroups_path(bundle), call->flags[FLAG_SYSTEMD_CGROUP], &cgroup, error) < 0)
        return -1;
    bundle->settings.policy.limits.by_cgroup = cgroup;
    json_t *fields = json_pack("{so so sO so*}", "bundle", json_from_text(bundle->path), "rootfs",
                               json_from_text(bundle->rootfs), "config", bundle->config, "cgroup", cgroup);
    if (json_object_update_new(launch->container->record, fields) < 0)
        return error_set(error, "out of memory");
    return 0;
}

static int confine_launcher(const struct launch *launch, const struct invocation *call, pid_t pid, struct error *error)
{
    const json_t *cgroup = container_cgroup(launch->container);
    struct resources resources;

    if (resources_read(&resources, config_at(launch->bundle->config, "linux", "resources"), error) < 0)
        return -1;
    if (!cgroup)
        return *resources.cpus || *resources.memory_nodes
                   ? error_set(error, "a cpuset needs a cgroup; set linux.cgroupsPath")
                   : 0;
    if (call->flags[FLAG_SYSTEMD_CGROUP] &&
        systemd_start_scope(cgroups_path(launch->bundle), pid, &resources, error) < 0)
        return -1;
    return cgroup_enter(cgroup, pid, error) < 0 ? -1 : cgroup_limit(cgroup, &resources, error);
}

static int give_turn(int handshake, struct error *error)
{
    handshake_pass(handshake, NULL);
    return handshake_await(handshake, error);
}

static int guide_launcher(const struct launch *launch, const struct invocation *call, pid_t pid, struct error *error)
{
    const struct container *container = launch->container;

    json_object_set_new(container->record, "pid", json_integer(pid));
    if (container_save(container, error) < 0 || confine_launcher(launch, call, pid, error) < 0 ||
        give_turn(launch->handshake, error) < 0 || hooks_run(container, "prestart", STATUS_CREATING, error) < 0 ||
        hooks_run(container, "createRuntime", STATUS_CREATING, error) < 0 || give_turn(launch->handshake, error) < 0 ||
        write_pid_file(call->flags[FLAG_PID_FILE], pid, error) < 0)
        return -1;
    handshake_pass(launch->handshake, NULL);
    return 0;
}

static pid_t fork_launcher(struct launch *launch, const struct invocation *call, struct error *error)
{
    int ends[2];
    int result = channel_pair(ends);
    if (result < 0)
        return error_set_errno(error, result, "cannot make a socket");

    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    close(ends[pid == 0 ? 0 : 1]);
    AUTO_CLOSE int handshake = ends[pid == 0 ? 1 : 0];
    launch->handshake = handshake;
    if (pid == 0)
        _exit(launcher_main(launch));
    if (pid < 0)
        return error_set_errno(error, errno, "cannot start the launcher");
    if (guide_launcher(launch, call, pid, error) == 0)
        return pid;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return -1;
}

/* Returns the launcher's pid. A failure leaves nothing behind. */
static pid_t create(const struct invocation *call, bool is_detached, struct error *error)
{
    CLEANUP(bundle_free) struct bundle bundle = { 0 };
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    struct launch launch = { &bundle, &container, call->flags[FLAG_CONSOLE_SOCKET], is_detached, -1 };
    struct error second_error;

    if (bundle_load(&bundle, call, error) < 0 || check_terminal(&launch, error) < 0 ||
        container_claim(&container, call, error) < 0)
        return -1;
    pid_t pid = write_record(&launch, call, error) < 0 ? -1 : fork_launcher(&launch, call, error);
    if (pid > 0)
        return pid;
    flock(container.folder, LOCK_UN);
    if (container_destroy(&container, &second_error) < 0)
        say("%s", second_error.message);
    return -1;
}

int oci_create(const struct invocation *call, struct error *error)
{
    return create(call, true, error) < 0 ? -1 : 0;
}

/* What a terminal sends reaches the launcher by itself, as it is in our process group. */
static int await_launcher(pid_t pid)
{
    sigset_t signals;
    siginfo_t info;
    int status;

    sigemptyset(&signals);
    for (const int *signo = (const int[]){ SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, 0 }; *signo;
         signo++)
        sigaddset(&signals, *signo);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (sigwaitinfo(&signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
            kill(pid, info.si_signo);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

int oci_run(const struct invocation *call, struct error *error)
{
    struct invocation deletion = *call;
    struct error second_error;

    pid_t pid = create(call, call->flags[FLAG_DETACH], error);
    if (pid < 0)
        return -1;
    deletion.flags[FLAG_FORCE] = "";
    if (oci_start(call, error) < 0) {
        oci_delete(&deletion, &second_error);
        return -1;
    }
    if (call->flags[FLAG_DETACH])
        return 0;
    int status = await_launcher(pid);
    return call->flags[FLAG_KEEP] || oci_delete(&deletion, error) == 0 ? status : -1;
}

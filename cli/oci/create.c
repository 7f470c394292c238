/* `create`, and `run`, which goes on from it. stand_in.h shows how the work is shared. */
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/handshake.h"
#include "cli/oci/hooks.h"
#include "cli/oci/stand_in.h"
#include "launcher/limits/cgroup.h"
#include "support/say.h"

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

    if (call->systemd_cgroup && *cgroups_path(bundle) && !is_host_root())
        return error_set(error, "--systemd-cgroup needs root; give rootless Podman --cgroup-manager=cgroupfs");
    if (cgroup_plan(cgroups_path(bundle), call->systemd_cgroup, &cgroup, error) < 0)
        return -1;
    bundle->settings.policy.limits.by_cgroup = cgroup;
    json_t *fields = json_pack("{so so sO so* ss*}", "bundle", json_from_text(bundle->path), "rootfs",
                               json_from_text(bundle->rootfs), "config", bundle->config, "cgroup", cgroup, "scope",
                               cgroup && call->systemd_cgroup ? cgroups_path(bundle) : NULL);
    if (json_object_update_new(launch->container->record, fields) < 0)
        return error_set(error, "out of memory");
    return 0;
}

static int confine(const struct launch *launch, const struct invocation *call, pid_t pid, struct error *error)
{
    const json_t *cgroup = container_cgroup(launch->container);
    struct resources resources;

    if (resources_read(&resources, config_at(launch->bundle->config, "linux", "resources"), error) < 0)
        return -1;
    if (!cgroup)
        return resources_need_cgroup(&resources)
                   ? error_set(error, "cpusets, blockIO and unified limits need a cgroup; set linux.cgroupsPath")
                   : 0;
    if (call->systemd_cgroup && systemd_start_scope(cgroups_path(launch->bundle), cgroup, pid, &resources, error) < 0)
        return -1;
    return cgroup_enter(cgroup, pid, error) < 0 ? -1 : cgroup_limit(cgroup, &resources, error);
}

static int give_turn(int handshake, struct error *error)
{
    handshake_pass(handshake, NULL);
    return handshake_await(handshake, error);
}

/* The last turn is both the stand-in's and the launcher's. */
static int guide(const struct launch *launch, const struct invocation *call, pid_t pid, struct error *error)
{
    const struct container *container = launch->container;

    json_object_set_new(container->record, "pid", json_integer(pid));
    if (container_save(container, error) < 0 || confine(launch, call, pid, error) < 0 ||
        give_turn(launch->handshake, error) < 0 || hooks_run(container, "prestart", STATUS_CREATING, error) < 0 ||
        hooks_run(container, "createRuntime", STATUS_CREATING, error) < 0 || give_turn(launch->handshake, error) < 0 ||
        handshake_await(launch->handshake, error) < 0 || write_pid_file(call->pid_file, pid, error) < 0)
        return -1;
    handshake_pass(launch->handshake, NULL);
    return 0;
}

static pid_t fork_stand_in(struct launch *launch, const struct invocation *call, struct error *error)
{
    AUTO_CLOSE int handshake = -1;
    pid_t pid = handshake_fork(&handshake, error);

    launch->handshake = handshake;
    if (pid == 0)
        _exit(stand_in_main(launch));
    if (pid < 0 || guide(launch, call, pid, error) == 0)
        return pid;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return -1;
}

/* Returns the stand-in's pid. A failure leaves nothing behind. */
static pid_t create(const struct invocation *call, bool is_detached, struct error *error)
{
    CLEANUP(bundle_free) struct bundle bundle = { 0 };
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    struct launch launch = { &bundle, &container, call->console_socket, is_detached, -1 };
    struct error second_error;

    if (bundle_load(&bundle, call, error) < 0 || check_terminal(&launch, error) < 0 ||
        container_claim(&container, call, error) < 0)
        return -1;
    pid_t pid = write_record(&launch, call, error) < 0 ? -1 : fork_stand_in(&launch, call, error);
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

int oci_run(const struct invocation *call, struct error *error)
{
    struct invocation deletion = *call;
    struct error second_error;

    pid_t pid = create(call, call->detach, error);
    if (pid < 0)
        return -1;
    deletion.force = true;
    if (oci_start(call, error) < 0) {
        oci_delete(&deletion, &second_error);
        return -1;
    }
    if (call->detach)
        return 0;
    int status = await_child(pid);
    return call->keep || oci_delete(&deletion, error) == 0 ? status : -1;
}

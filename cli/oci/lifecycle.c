/* The commands that change a container once it exists. Engines match on some of these messages' words. */
#include <signal.h>
#include <string.h>
#include <strings.h>

#include "cli/oci/config.h"
#include "cli/oci/hooks.h"
#include "launcher/limits/cgroup.h"
#include "support/units.h"

#define HIGHEST_SIGNAL 64
#define FIRST_REALTIME_SIGNAL 34

/* Takes over `params`. `needed` is the status in which the method works. */
static int give_order(const struct container *container, const char *method, json_t *params,
                      enum container_status needed, struct error *error)
{
    if (container_ask(container, method, params))
        return 0;

    enum container_status status = container_status(container);
    if (status == needed)
        return error_set(error, "container %s does not answer; `delete --force` ends it", container->id);
    if (needed == STATUS_CREATED)
        return error_set(error, "cannot start a container that is %s", container_status_name(status));
    return error_set(error, "container not %s: %s is %s", container_status_name(needed), container->id,
                     container_status_name(status));
}

static int open_and_order(const struct invocation *call, const char *method, enum container_status needed,
                          struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;

    if (container_open(&container, call, call->id, error) < 0 ||
        give_order(&container, method, json_object(), needed, error) < 0)
        return -1;
    if (needed == STATUS_CREATED)
        hooks_run_or_warn(&container, "poststart", STATUS_RUNNING);
    return 0;
}

int oci_start(const struct invocation *call, struct error *error)
{
    return open_and_order(call, "start", STATUS_CREATED, error);
}

int oci_pause(const struct invocation *call, struct error *error)
{
    return open_and_order(call, "pause", STATUS_RUNNING, error);
}

int oci_resume(const struct invocation *call, struct error *error)
{
    return open_and_order(call, "resume", STATUS_PAUSED, error);
}

static int parse_signal(const char *text, struct error *error)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    uint64_t number;

    for (int signo = 1; signo <= SIGSYS; signo++) {
        if (strcasecmp(name, sigabbrev_np(signo)) == 0)
            return signo;
    }
    if (strncasecmp(name, "RTMIN+", 6) == 0 &&
        parse_count(name + 6, HIGHEST_SIGNAL - FIRST_REALTIME_SIGNAL, &number, error) == 0)
        return FIRST_REALTIME_SIGNAL + (int)number;
    if (parse_count(text, HIGHEST_SIGNAL, &number, error) == 0)
        return (int)number;
    return error_set(error, "unknown signal %s; give a name such as TERM, or a number", text);
}

int oci_kill(const struct invocation *call, struct error *error)
{
    int signo = parse_signal(call->operands.items[1] ?: "TERM", error);
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;

    if (signo < 0 || container_open(&container, call, call->id, error) < 0)
        return -1;
    json_t *params = json_pack("{si ss}", "signal", signo, "scope", call->all ? "sandbox" : "process");
    if (give_order(&container, "signal", params, STATUS_RUNNING, error) == 0)
        return 0;

    enum container_status status = container_status(&container);
    if (status == STATUS_RUNNING && signo == SIGKILL)
        return container_kill(&container, error);
    /* Engines sweep up with --all after process 1 has ended. */
    return call->all && status == STATUS_STOPPED ? 0 : -1;
}

int oci_delete(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    bool is_forced = call->force;

    if (container_open(&container, call, call->id, error) < 0)
        return is_forced && errno == ENOENT ? 0 : -1;
    enum container_status status = is_forced ? STATUS_STOPPED : container_status(&container);
    if (status != STATUS_STOPPED && status != STATUS_CREATED)
        return error_set(error, "cannot delete container %s, which is %s; kill it first, or add --force", call->id,
                         container_status_name(status));
    return container_destroy(&container, error);
}

static int read_limit_flags(const struct invocation *call, struct resources *resources, struct error *error)
{
    const struct {
        const char *text;
        json_int_t *limit;
    } limits[] = {
        { call->memory, &resources->memory },
        { call->memory_swap, &resources->memory_and_swap },
        { call->cpu_quota, &resources->cpu_quota },
        { call->cpu_period, &resources->cpu_period },
        { call->pids_limit, &resources->tasks },
        { call->cpu_share, &resources->cpu_shares },
        { call->memory_reservation, &resources->memory_reservation },
    };

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        const char *text = limits[i].text;
        uint64_t value = UINT64_MAX;
        if (text && strcmp(text, "-1") != 0 && parse_size(text, &value, error) < 0)
            return error_prefix(error, "%s", text);
        if (text)
            *limits[i].limit = value > INT64_MAX / 2 ? -1 : (json_int_t)value;
    }
    resources->cpu_weight = resources_cpu_weight(resources);
    if (call->cpuset_cpus)
        resources->cpus = call->cpuset_cpus;
    if (call->cpuset_mems)
        resources->memory_nodes = call->cpuset_mems;
    return 0;
}

/* In `resources`, 0 leaves a limit as it is, and -1 lifts it. */
static json_t *changed_limit(json_int_t given)
{
    return given ? json_integer(MAX(given, 0)) : NULL;
}

/* The sentry counts the tasks itself, and shows guests the other limits. */
static int tell_sentry(const struct container *container, const struct resources *resources, struct error *error)
{
    json_int_t millicpus = resources->cpu_quota < 0 ? -1 : (json_int_t)resources_millicpus(resources);
    json_t *limits = json_pack("{so* so* so*}", "memory_bytes", changed_limit(resources->memory), "millicpus",
                               changed_limit(millicpus), "tasks", changed_limit(resources->tasks));

    return give_order(container, "limits", limits, STATUS_RUNNING, error);
}

int oci_update(const struct invocation *call, struct error *error)
{
    AUTO_CONTAINER struct container container = CONTAINER_CLOSED;
    AUTO_JSON json_t *given = call->resources ? config_load(call->resources, error) : json_object();
    struct resources resources;

    if (!given || resources_read(&resources, given, error) < 0 || read_limit_flags(call, &resources, error) < 0 ||
        container_open(&container, call, call->id, error) < 0)
        return -1;
    if (container_status(&container) == STATUS_STOPPED)
        return error_set(error, "container not running: %s is stopped", call->id);
    if (!container_cgroup(&container))
        return error_set(error, "container %s has no cgroup, so its limits are fixed; set linux.cgroupsPath", call->id);
    const char *scope = json_text_at(container.record, "scope", NULL);
    if ((scope && systemd_update_scope(scope, container_cgroup(&container), &resources, error) < 0) ||
        cgroup_limit(container_cgroup(&container), &resources, error) < 0)
        return -1;
    return tell_sentry(&container, &resources, error);
}

/* The cgroup of `agentsentry run`, beneath one that was delegated to it. It changes nothing above that. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/limits/cgroup.h"
#include "support/files.h"
#include "support/strings.h"

#define OWN_NAME "agentsentry"
/*
 * Room for the launcher and the gofers, and for the overshoot in docs/limits.md, so that the sentry's own check comes
 * first: it kills a whole command and says why, where the host kills one process.
 */
#define MEMORY_MARGIN (128 * MIB)

/* A cgroup that hands controllers down can hold no process, and we may move none but ourselves. */
static bool holds_only_us(const char *folder)
{
    AUTO_BUFFER struct buffer members = { 0 };
    char *end;

    return read_control_file(folder, "cgroup.procs", &members) == 0 &&
           strtol(buffer_text(&members), &end, 10) == getpid() && strcmp(end, "\n") == 0;
}

static char *find_delegated(void)
{
    AUTO_BUFFER struct buffer membership = { 0 }, controllers = { 0 };
    char *lines = read_control_file("/proc/self", "cgroup", &membership) == 0 ? membership.data : NULL;
    const char *path = NULL;

    for (const char *line; !path && (line = next_line(&lines));)
        path = after_prefix(line, "0::");
    AUTO_FREE char *folder = path ? mem_format(CGROUP_TOP "%s", path) : NULL;
    if (!folder || access(folder, W_OK) < 0 || read_control_file(folder, "cgroup.controllers", &controllers) < 0)
        return NULL;
    return strstr(buffer_text(&controllers), "memory") && holds_only_us(folder) ? TAKE(folder) : NULL;
}

static bool try_limit(const struct limit_cgroup *cgroup, const char *controller, const struct resources *resources)
{
    return write_control_file(cgroup->delegated, "cgroup.subtree_control", "+%s", controller) == 0 &&
           cgroup_limit(cgroup->own, resources, &(struct error){ 0 }) == 0;
}

void limit_cgroup_enter(struct limit_cgroup *cgroup, const struct policy_limits *limits)
{
    AUTO_FREE char *delegated = limits->memory_bytes || limits->millicpus ? find_delegated() : NULL;
    AUTO_JSON json_t *own = delegated ? json_pack("{ss+}", CGROUP_UNIFIED, delegated, "/" OWN_NAME) : NULL;
    const char *folder = json_text_at(own, CGROUP_UNIFIED, NULL);
    json_int_t bytes = (json_int_t)MIN(limits->memory_bytes + MEMORY_MARGIN, INT64_MAX);
    const struct resources memory = { .memory = bytes, .memory_and_swap = bytes };
    const struct resources cpu = { .cpu_quota = (json_int_t)(limits->millicpus * (DEFAULT_CPU_PERIOD / 1000)) };

    if (!folder || mkdir(folder, 0755) < 0)
        return;
    *cgroup = (struct limit_cgroup){ TAKE(delegated), TAKE(own) };
    if (write_control_file(folder, "cgroup.procs", "%d", getpid()) < 0)
        return;
    cgroup->limits_memory = limits->memory_bytes && try_limit(cgroup, "memory", &memory);
    cgroup->limits_cpu = limits->millicpus && try_limit(cgroup, "cpu", &cpu);
}

void limit_cgroup_lift_cpu(const struct limit_cgroup *cgroup)
{
    if (cgroup->limits_cpu)
        cgroup_limit(cgroup->own, &(struct resources){ .cpu_quota = -1 }, &(struct error){ 0 });
}

void limit_cgroup_leave(struct limit_cgroup *cgroup)
{
    if (!cgroup->own)
        return;
    write_control_file(cgroup->delegated, "cgroup.subtree_control", "-memory -cpu");
    write_control_file(cgroup->delegated, "cgroup.procs", "%d", getpid());
    rmdir(json_text_at(cgroup->own, CGROUP_UNIFIED, ""));
    json_decref(TAKE(cgroup->own));
    mem_free(TAKE(cgroup->delegated));
}

#include "launcher/limits/cgroup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/files.h"
#include "support/strings.h"

#define CGROUP_TOP "/sys/fs/cgroup"
#define OWN_NAME "agentsentry"
/*
 * Room for the launcher and the gofers, and for the overshoot in docs/limits.md, so that the sentry's own check comes
 * first: it kills a whole command and says why, where the host kills one process.
 */
#define MEMORY_MARGIN (128 * MIB)
#define CPU_PERIOD_MICROSECONDS 100000

/* What follows `prefix` on a line of a control file, or NULL. It points into `text`. */
static const char *find_line(const char *folder, const char *name, const char *prefix, struct buffer *text)
{
    char *rest = read_control_file(folder, name, text) == 0 ? text->data : NULL;

    for (const char *line; (line = next_line(&rest));)
        if (after_prefix(line, prefix))
            return after_prefix(line, prefix);
    return NULL;
}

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
    const char *path = find_line("/proc/self", "cgroup", "0::", &membership);
    AUTO_FREE char *folder = path ? mem_format(CGROUP_TOP "%s", path) : NULL;

    if (!folder || access(folder, W_OK) < 0 || read_control_file(folder, "cgroup.controllers", &controllers) < 0)
        return NULL;
    return strstr(buffer_text(&controllers), "memory") && holds_only_us(folder) ? TAKE(folder) : NULL;
}

static void set_limits(struct limit_cgroup *cgroup, const struct policy_limits *limits)
{
    if (limits->memory_bytes && write_control_file(cgroup->delegated, "cgroup.subtree_control", "+memory") == 0) {
        cgroup->limits_memory =
            write_control_file(cgroup->folder, "memory.max", "%" PRIu64, limits->memory_bytes + MEMORY_MARGIN) == 0;
        write_control_file(cgroup->folder, "memory.swap.max", "0");
    }
    if (limits->millicpus && write_control_file(cgroup->delegated, "cgroup.subtree_control", "+cpu") == 0)
        cgroup->limits_cpu =
            write_control_file(cgroup->folder, "cpu.max", "%" PRIu64 " %d",
                               limits->millicpus * (CPU_PERIOD_MICROSECONDS / 1000), CPU_PERIOD_MICROSECONDS) == 0;
}

void limit_cgroup_enter(struct limit_cgroup *cgroup, const struct policy_limits *limits)
{
    AUTO_FREE char *delegated = limits->memory_bytes || limits->millicpus ? find_delegated() : NULL;
    AUTO_FREE char *folder = delegated ? mem_format("%s/" OWN_NAME, delegated) : NULL;

    if (!folder || mkdir(folder, 0755) < 0)
        return;
    cgroup->delegated = TAKE(delegated);
    cgroup->folder = TAKE(folder);
    if (write_control_file(cgroup->folder, "cgroup.procs", "%d", getpid()) == 0)
        set_limits(cgroup, limits);
}

bool limit_cgroup_ran_out(const struct limit_cgroup *cgroup)
{
    AUTO_BUFFER struct buffer events = { 0 };
    const char *kills = cgroup->folder ? find_line(cgroup->folder, "memory.events", "oom_kill ", &events) : NULL;

    return kills && strcmp(kills, "0") != 0;
}

void limit_cgroup_lift_cpu(const struct limit_cgroup *cgroup)
{
    if (cgroup->folder)
        write_control_file(cgroup->folder, "cpu.max", "max");
}

void limit_cgroup_leave(struct limit_cgroup *cgroup)
{
    if (!cgroup->folder)
        return;
    write_control_file(cgroup->delegated, "cgroup.subtree_control", "-memory -cpu");
    write_control_file(cgroup->delegated, "cgroup.procs", "%d", getpid());
    rmdir(cgroup->folder);
    mem_free(TAKE(cgroup->folder));
    mem_free(TAKE(cgroup->delegated));
}

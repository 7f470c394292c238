#include "cli/limits/ulimit.h"

#include <string.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "cli/support/spelling.h"
#include "cli/support/units.h"
#include "sentry/task/rlimit.h"

static const char *const resource_names[POLICY_ULIMIT_COUNT] = {
    [RLIMIT_CPU] = "cpu",           [RLIMIT_FSIZE] = "fsize",
    [RLIMIT_DATA] = "data",         [RLIMIT_STACK] = "stack",
    [RLIMIT_CORE] = "core",         [RLIMIT_RSS] = "rss",
    [RLIMIT_NPROC] = "nproc",       [RLIMIT_NOFILE] = "nofile",
    [RLIMIT_MEMLOCK] = "memlock",   [RLIMIT_AS] = "as",
    [RLIMIT_LOCKS] = "locks",       [RLIMIT_SIGPENDING] = "sigpending",
    [RLIMIT_MSGQUEUE] = "msgqueue", [RLIMIT_NICE] = "nice",
    [RLIMIT_RTPRIO] = "rtprio",     [RLIMIT_RTTIME] = "rttime",
};

static int find_resource(const char *name, struct error *error)
{
    struct spelling spelling = { .word = name };

    for (int resource = 0; resource < POLICY_ULIMIT_COUNT; resource++) {
        if (strcmp(name, resource_names[resource]) == 0)
            return resource;
        spelling_consider(&spelling, resource_names[resource]);
    }
    if (spelling.best)
        return error_set(error, "no limit is called '%s'; did you mean '%s'?", name, spelling.best);
    return error_set(error, "no limit is called '%s'; some are nofile, nproc, fsize, stack, cpu and core", name);
}

static int parse_value(const char *text, int resource, uint64_t *value, struct error *error)
{
    uint64_t most = resource == RLIMIT_NOFILE ? RLIMIT_MAX_FILES : RLIMIT_UNLIMITED;

    if (strcmp(text, "-1") != 0 && strcmp(text, "unlimited") != 0)
        return parse_count(text, most, value, error);
    *value = most;
    return 0;
}

int ulimit_parse(struct policy_limits *limits, const char *text, struct error *error)
{
    struct policy_ulimit limit = { .is_set = true };
    AUTO_FREE char *copy = mem_strdup(text);
    if (!copy)
        return error_set_errno(error, ENOMEM, "cannot read the limit");

    char *rest = copy;
    const char *name = strsep(&rest, "=");
    const char *soft = strsep(&rest, ":");
    if (!soft)
        return error_set(error, "expected NAME=SOFT[:HARD], such as nofile=1024:4096");
    int resource = find_resource(name, error);
    if (resource < 0 || parse_value(soft, resource, &limit.soft, error) < 0 ||
        parse_value(rest ? rest : soft, resource, &limit.hard, error) < 0)
        return -1;
    if (limit.soft > limit.hard)
        return error_set(error, "the soft limit is above the hard one; write %s=%s:%s", name, rest, soft);
    limits->ulimits[resource] = limit;
    return 0;
}

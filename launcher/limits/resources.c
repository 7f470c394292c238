/* Reads linux.resources. A guest reaches no host device and no huge page, so their rules are passed over. */
#include <math.h>

#include "launcher/limits/cgroup.h"

#define MOST_SHARES 262144

/* Engines send these empty, or with zeros. */
static bool asks_for_something(const json_t *value)
{
    const char *key;
    json_t *member;

    json_object_foreach((json_t *)value, key, member)
    {
        if (asks_for_something(member))
            return true;
    }
    return json_array_size(value) > 0 || json_integer_value(value) != 0 || json_is_true(value);
}

int resources_read(struct resources *resources, const json_t *given, struct error *error)
{
    static const char *const unsupported[] = { "network", "rdma" };
    json_t *real_time = NULL, *never_kills = NULL;
    json_error_t mistake;

    *resources =
        (struct resources){ .disks = json_object_get(given, "blockIO"), .unified = json_object_get(given, "unified") };
    if (given &&
        json_unpack_ex(
            (json_t *)given, &mistake, 0, "{s?{s?I s?I s?I s?o s?o} s?{s?I s?I s?I s?I s?I s?s s?s s?o} s?{s?I}}",
            "memory", "limit", &resources->memory, "swap", &resources->memory_and_swap, "reservation",
            &resources->memory_reservation, "swappiness", &resources->swappiness, "disableOOMKiller", &never_kills,
            "cpu", "shares", &resources->cpu_shares, "quota", &resources->cpu_quota, "period", &resources->cpu_period,
            "burst", &resources->cpu_burst, "idle", &resources->cpu_idle, "cpus", &resources->cpus, "mems",
            &resources->memory_nodes, "realtimeRuntime", &real_time, "pids", "limit", &resources->tasks) < 0)
        return error_set(error, "linux.resources is malformed: %s", mistake.text);
    for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
        if (asks_for_something(json_object_get(given, unsupported[i])))
            return error_set(error, "linux.resources.%s is not supported; leave it out", unsupported[i]);
    }
    if (asks_for_something(real_time) || asks_for_something(never_kills))
        return error_set(error, "real-time CPU time and disableOOMKiller are not supported; leave them out");
    resources->tasks = MIN(resources->tasks, INT32_MAX);
    resources->cpu_weight = resources_cpu_weight(resources);
    resources->disk_weight = MIN(json_integer_at(resources->disks, "weight"), INT32_MAX);
    return 0;
}

uint64_t resources_millicpus(const struct resources *resources)
{
    uint64_t period = resources->cpu_period > 0 ? (uint64_t)resources->cpu_period : DEFAULT_CPU_PERIOD;
    uint64_t quota = (uint64_t)MIN(resources->cpu_quota, INT64_MAX / 1000);

    return resources->cpu_quota > 0 ? MAX(quota * 1000 / period, 1) : 0;
}

/* As in runc and crun: in logarithms, the parabola on which 2, 1,024 and 262,144 shares give 1, 100 and 10,000. */
json_int_t resources_cpu_weight(const struct resources *resources)
{
    double doublings = log2((double)MAX(2, MIN(resources->cpu_shares, MOST_SHARES)));

    return resources->cpu_shares > 0 ? (json_int_t)ceil(pow(10, (doublings - 1) * (doublings + 126) / 612)) : 0;
}

bool resources_need_cgroup(const struct resources *resources)
{
    return (resources->cpus && *resources->cpus) || (resources->memory_nodes && *resources->memory_nodes) ||
           asks_for_something(resources->disks) || json_object_size(resources->unified) > 0;
}

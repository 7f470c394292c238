/* linux.resources, in the files of cgroup v1 and v2. A guest reaches no host device and no huge page, so their
 * rules need no file. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/oci/cgroup.h"
#include "support/files.h"

#define DEFAULT_CPU_PERIOD 100000
#define MOST_SHARES 262144
#define MOST_WEIGHT 10000
#define LEAST_DISK_WEIGHT 10
#define MOST_DISK_WEIGHT 1000

/* One controller's folder. The first failure sticks. */
struct writer {
    const char *folder;
    bool is_v2;
    int result;
    struct error *error;
};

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

    *resources = (struct resources){ .cpus = "", .memory_nodes = "", .given = given };
    if (config_unpack(given, "linux.resources", error, "{s?{s?I s?I s?I} s?{s?I s?I s?I s?I s?I s?s s?s} s?{s?I}}",
                      "memory", "limit", &resources->memory, "swap", &resources->memory_and_swap, "reservation",
                      &resources->memory_reservation, "cpu", "shares", &resources->cpu_shares, "quota",
                      &resources->cpu_quota, "period", &resources->cpu_period, "burst", &resources->cpu_burst, "idle",
                      &resources->cpu_idle, "cpus", &resources->cpus, "mems", &resources->memory_nodes, "pids", "limit",
                      &resources->tasks) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
        if (asks_for_something(json_object_get(given, unsupported[i])))
            return error_set(error, "linux.resources.%s is not supported; leave it out", unsupported[i]);
    }
    if (asks_for_something(config_at(given, "cpu", "realtimeRuntime")) ||
        asks_for_something(config_at(given, "memory", "disableOOMKiller")))
        return error_set(error, "real-time CPU time and disableOOMKiller are not supported; leave them out");
    resources->tasks = MIN(resources->tasks, INT32_MAX);
    resources->disk_weight = MIN(json_integer_value(config_at(given, "blockIO", "weight")), INT32_MAX);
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

/* One above the scale stays above it, for the kernel to refuse. */
json_int_t resources_io_weight(json_int_t weight)
{
    json_int_t above_least = MAX(MIN(weight, INT32_MAX), LEAST_DISK_WEIGHT) - LEAST_DISK_WEIGHT;

    return weight > 0 ? 1 + above_least * (MOST_WEIGHT - 1) / (MOST_DISK_WEIGHT - LEAST_DISK_WEIGHT) : weight;
}

bool resources_need_cgroup(const struct resources *resources)
{
    return *resources->cpus || *resources->memory_nodes ||
           asks_for_something(json_object_get(resources->given, "blockIO")) ||
           json_object_size(json_object_get(resources->given, "unified")) > 0;
}

static struct writer writer_for(const json_t *cgroup, const char *controller, struct error *error)
{
    struct writer writer = { .error = error };

    writer.folder = cgroup_folder(cgroup, controller, &writer.is_v2);
    return writer;
}

static void set_text(struct writer *writer, const char *file, const char *text)
{
    if (writer->result < 0 || !*text)
        return;
    int result = writer->folder ? write_control_file(writer->folder, file, "%s", text) : -ENOENT;
    if (result == -ENOENT)
        writer->result = error_set(writer->error, "this host's cgroups have no %s; leave that limit out", file);
    else if (result < 0)
        writer->result = error_set_errno(writer->error, result, "cannot set %s to %s", file, text);
}

PRINTF_LIKE(3) static void set_formatted(struct writer *writer, const char *file, const char *format, ...)
{
    char text[128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    set_text(writer, file, text);
}

static void set_number(struct writer *writer, const char *file, json_int_t value, const char *unlimited)
{
    if (value > 0)
        set_formatted(writer, file, "%lld", value);
    else if (value < 0)
        set_text(writer, file, unlimited);
}

/* A host that does not count swap has no file for it, and engines warn of that themselves. */
static bool has_file(const struct writer *writer, const char *file)
{
    AUTO_BUFFER struct buffer text = { 0 };
    return writer->folder && read_control_file(writer->folder, file, &text) == 0;
}

/* The limit with swap may at no moment be below the one without. */
static void limit_memory_v1(struct writer *writer, const struct resources *resources)
{
    const char *with_swap = "memory.memsw.limit_in_bytes";
    bool sets_swap = resources->memory_and_swap && has_file(writer, with_swap);

    if (sets_swap)
        set_text(writer, with_swap, "-1");
    set_number(writer, "memory.limit_in_bytes", resources->memory, "-1");
    if (sets_swap)
        set_number(writer, with_swap, resources->memory_and_swap, "-1");
    set_number(writer, "memory.soft_limit_in_bytes", resources->memory_reservation, "-1");

    const json_t *swappiness = config_at(resources->given, "memory", "swappiness");
    if (json_is_integer(swappiness) && json_integer_value(swappiness) >= 0)
        set_formatted(writer, "memory.swappiness", "%lld", json_integer_value(swappiness));
}

static void limit_memory_v2(struct writer *writer, const struct resources *resources)
{
    json_int_t total = resources->memory_and_swap;

    if (total && has_file(writer, "memory.swap.max")) {
        if (total > 0 && total <= resources->memory)
            set_text(writer, "memory.swap.max", "0");
        else
            set_number(writer, "memory.swap.max", total < 0 ? -1 : total - MAX(resources->memory, 0), "max");
    }
    set_number(writer, "memory.max", resources->memory, "max");
    set_number(writer, "memory.low", resources->memory_reservation, "max");
}

static void limit_cpu_v1(struct writer *writer, const struct resources *resources)
{
    set_number(writer, "cpu.shares", resources->cpu_shares, "1024");
    set_number(writer, "cpu.cfs_period_us", resources->cpu_period, "100000");
    set_number(writer, "cpu.cfs_quota_us", resources->cpu_quota, "-1");
    set_number(writer, "cpu.cfs_burst_us", resources->cpu_burst, "0");
}

/* cpu.max is the quota, and then the period. It keeps the period if it is given the quota alone. */
static void limit_cpu_v2(struct writer *writer, const struct resources *resources)
{
    AUTO_BUFFER struct buffer now = { 0 };

    set_number(writer, "cpu.weight", resources_cpu_weight(resources), "100");
    set_number(writer, "cpu.max", resources->cpu_quota, "max");
    if (resources->cpu_period > 0 && writer->folder && read_control_file(writer->folder, "cpu.max", &now) == 0)
        set_formatted(writer, "cpu.max", "%.*s %lld", (int)strcspn(buffer_text(&now), " "), buffer_text(&now),
                      resources->cpu_period);
    set_number(writer, "cpu.max.burst", resources->cpu_burst, "0");
}

bool cgroup_lacks_bfq(const json_t *cgroup)
{
    struct writer disks = writer_for(cgroup, "blkio", NULL);

    return disks.is_v2 && !has_file(&disks, "io.bfq.weight");
}

static void limit_device(struct writer *writer, const char *file, const json_t *device, const char *label,
                         json_int_t value)
{
    if (value > 0)
        set_formatted(writer, file, "%lld:%lld %s%lld", json_integer_value(json_object_get(device, "major")),
                      json_integer_value(json_object_get(device, "minor")), label, value);
}

static void weigh_disks(struct writer *writer, const struct resources *resources, bool lacks_bfq)
{
    const json_t *devices = config_at(resources->given, "blockIO", "weightDevice");
    const char *v2_file = lacks_bfq ? "io.weight" : "io.bfq.weight";

    set_number(writer, writer->is_v2 ? v2_file : "blkio.bfq.weight",
               lacks_bfq ? resources_io_weight(resources->disk_weight) : resources->disk_weight, "100");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        json_int_t weight = json_integer_value(json_object_get(device, "weight"));

        limit_device(writer, writer->is_v2 ? v2_file : "blkio.bfq.weight_device", device, "",
                     lacks_bfq ? resources_io_weight(weight) : weight);
    }
}

static void throttle_disks(struct writer *writer, const json_t *given)
{
    static const struct {
        const char *key, *v1_file, *v2_label;
    } throttles[] = {
        { "throttleReadBpsDevice", "blkio.throttle.read_bps_device", "rbps=" },
        { "throttleWriteBpsDevice", "blkio.throttle.write_bps_device", "wbps=" },
        { "throttleReadIOPSDevice", "blkio.throttle.read_iops_device", "riops=" },
        { "throttleWriteIOPSDevice", "blkio.throttle.write_iops_device", "wiops=" },
    };

    for (size_t kind = 0; kind < ARRAY_SIZE(throttles); kind++) {
        const json_t *devices = json_object_get(given, throttles[kind].key);

        for (size_t i = 0; i < json_array_size(devices); i++) {
            const json_t *device = json_array_get(devices, i);

            limit_device(writer, writer->is_v2 ? "io.max" : throttles[kind].v1_file, device,
                         writer->is_v2 ? throttles[kind].v2_label : "",
                         json_integer_value(json_object_get(device, "rate")));
        }
    }
}

static void set_unified(struct writer *writer, const json_t *files)
{
    const char *file;
    json_t *value;

    json_object_foreach((json_t *)files, file, value)
    {
        if (writer->result == 0 && (strchr(file, '/') || after_prefix(file, "cgroup.") || !json_is_string(value)))
            writer->result = error_set(writer->error, "linux.resources.unified cannot set '%s'", file);
        if (writer->result == 0)
            set_text(writer, file, json_string_value(value));
    }
}

int cgroup_limit(const json_t *cgroup, const struct resources *resources, struct error *error)
{
    struct writer memory = writer_for(cgroup, "memory", error);
    struct writer cpu = writer_for(cgroup, "cpu", error);
    struct writer cpuset = writer_for(cgroup, "cpuset", error);
    struct writer pids = writer_for(cgroup, "pids", error);
    struct writer disks = writer_for(cgroup, "blkio", error);
    struct writer unified = writer_for(cgroup, "unified", error);

    (memory.is_v2 ? limit_memory_v2 : limit_memory_v1)(&memory, resources);
    (cpu.is_v2 ? limit_cpu_v2 : limit_cpu_v1)(&cpu, resources);
    set_number(&cpu, "cpu.idle", resources->cpu_idle, "0");
    weigh_disks(&disks, resources, cgroup_lacks_bfq(cgroup));
    throttle_disks(&disks, json_object_get(resources->given, "blockIO"));
    set_text(&cpuset, "cpuset.cpus", resources->cpus);
    set_text(&cpuset, "cpuset.mems", resources->memory_nodes);
    set_number(&pids, "pids.max", resources->tasks > 0 ? resources->tasks + TASK_HEADROOM : resources->tasks, "max");
    set_unified(&unified, json_object_get(resources->given, "unified"));
    return memory.result | cpu.result | cpuset.result | pids.result | disks.result | unified.result;
}

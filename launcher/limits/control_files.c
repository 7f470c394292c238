/* Limits and figures, in the files of cgroup v1 and v2. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/limits/cgroup.h"
#include "support/files.h"
#include "support/strings.h"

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

const char *cgroup_folder(const json_t *cgroup, const char *controller, bool *is_v2)
{
    const char *folder = json_text_at(cgroup, controller, NULL);

    *is_v2 = !folder;
    return folder ? folder : json_text_at(cgroup, CGROUP_UNIFIED, NULL);
}

json_int_t cgroup_figure(const json_t *cgroup, const char *controller, const char *v1_file, const char *v2_file,
                         const char *label)
{
    AUTO_BUFFER struct buffer text = { 0 };
    bool is_v2;
    const char *folder = cgroup_folder(cgroup, controller, &is_v2);

    if (!folder || read_control_file(folder, is_v2 ? v2_file : v1_file, &text) < 0)
        return 0;
    const char *figure = strstr(buffer_text(&text), label);
    return figure ? strtoll(figure + strlen(label), NULL, 10) : 0;
}

json_int_t cgroup_memory_kills(const json_t *cgroup)
{
    return cgroup_figure(cgroup, "memory", "memory.oom_control", "memory.events", "oom_kill ");
}

/* One above the scale stays above it, for the kernel to refuse. */
json_int_t cgroup_io_weight(json_int_t weight)
{
    json_int_t above_least = MAX(MIN(weight, INT32_MAX), LEAST_DISK_WEIGHT) - LEAST_DISK_WEIGHT;

    return weight > 0 ? 1 + above_least * (MOST_WEIGHT - 1) / (MOST_DISK_WEIGHT - LEAST_DISK_WEIGHT) : weight;
}

static struct writer writer_for(const json_t *cgroup, const char *controller, struct error *error)
{
    struct writer writer = { .error = error };

    writer.folder = cgroup_folder(cgroup, controller, &writer.is_v2);
    return writer;
}

static void set_text(struct writer *writer, const char *file, const char *text)
{
    if (writer->result < 0 || !text || !*text)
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
    if (json_is_integer(resources->swappiness) && json_integer_value(resources->swappiness) >= 0)
        set_formatted(writer, "memory.swappiness", "%lld", json_integer_value(resources->swappiness));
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

    set_number(writer, "cpu.weight", resources->cpu_weight, "100");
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
        set_formatted(writer, file, "%lld:%lld %s%lld", json_integer_at(device, "major"),
                      json_integer_at(device, "minor"), label, value);
}

static void weigh_disks(struct writer *writer, const struct resources *resources, bool lacks_bfq)
{
    const json_t *devices = json_object_get(resources->disks, "weightDevice");
    const char *v2_file = lacks_bfq ? "io.weight" : "io.bfq.weight";

    set_number(writer, writer->is_v2 ? v2_file : "blkio.bfq.weight",
               lacks_bfq ? cgroup_io_weight(resources->disk_weight) : resources->disk_weight, "100");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        json_int_t weight = json_integer_at(device, "weight");

        limit_device(writer, writer->is_v2 ? v2_file : "blkio.bfq.weight_device", device, "",
                     lacks_bfq ? cgroup_io_weight(weight) : weight);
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
                         writer->is_v2 ? throttles[kind].v2_label : "", json_integer_at(device, "rate"));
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
    struct writer unified = writer_for(cgroup, CGROUP_UNIFIED, error);

    (memory.is_v2 ? limit_memory_v2 : limit_memory_v1)(&memory, resources);
    (cpu.is_v2 ? limit_cpu_v2 : limit_cpu_v1)(&cpu, resources);
    set_number(&cpu, "cpu.idle", resources->cpu_idle, "0");
    weigh_disks(&disks, resources, cgroup_lacks_bfq(cgroup));
    throttle_disks(&disks, resources->disks);
    set_text(&cpuset, "cpuset.cpus", resources->cpus);
    set_text(&cpuset, "cpuset.mems", resources->memory_nodes);
    set_number(&pids, "pids.max", resources->tasks > 0 ? resources->tasks + TASK_HEADROOM : resources->tasks, "max");
    set_unified(&unified, resources->unified);
    return memory.result | cpu.result | cpuset.result | pids.result | disks.result | unified.result;
}

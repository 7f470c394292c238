#include "launcher/limits/systemd_limits.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "support/units.h"

#define DEFAULT_WEIGHT 100

static int add(json_t *properties, const char *name, json_t *value, struct error *error)
{
    return json_object_set_new(properties, name, value) < 0 ? error_set(error, "out of memory") : 0;
}

static int add_amount(json_t *properties, const char *name, const char *text, struct error *error)
{
    uint64_t value = UINT64_MAX;

    if (strcmp(text, "max") != 0 && parse_size(text, &value, error) < 0)
        return -1;
    return add(properties, name, json_integer((json_int_t)value), error);
}

/* A list such as 0-3,8 becomes a mask, with its lowest byte first. */
static int add_set(json_t *properties, const char *name, const char *text, struct error *error)
{
    uint8_t mask[MOST_CPUS / CHAR_BIT] = { 0 };
    size_t size = 0;

    for (const char *at = text ? text : ""; *(at += strspn(at, ", \n"));) {
        char *end = NULL;
        unsigned long first = isdigit((unsigned char)*at) ? strtoul(at, &end, 10) : MOST_CPUS;
        unsigned long last =
            end && end[0] == '-' && isdigit((unsigned char)end[1]) ? strtoul(end + 1, &end, 10) : first;

        if (!end || first > last || last >= MOST_CPUS)
            return error_set(error, "the cpuset '%s' is not a list such as 0-3,8", text);
        for (unsigned long member = first; member <= last; member++)
            mask[member / CHAR_BIT] |= 1U << member % CHAR_BIT;
        size = MAX(size, last / CHAR_BIT + 1);
        at = end;
    }
    AUTO_JSON json_t *bytes = json_array();
    for (size_t i = 0; i < size; i++)
        json_array_append_new(bytes, json_integer(mask[i]));
    return size ? add(properties, name, json_array_size(bytes) == size ? TAKE(bytes) : NULL, error) : 0;
}

/* These come last, and so win, as they do in the files. */
static int add_unified(json_t *properties, const json_t *files, struct error *error)
{
    static const struct {
        const char *file, *name;
        int (*add)(json_t *properties, const char *name, const char *text, struct error *error);
    } known[] = {
        { "cpu.weight", "CPUWeight", add_amount },        { "cpuset.cpus", "AllowedCPUs", add_set },
        { "cpuset.mems", "AllowedMemoryNodes", add_set }, { "memory.min", "MemoryMin", add_amount },
        { "memory.low", "MemoryLow", add_amount },        { "memory.high", "MemoryHigh", add_amount },
        { "memory.max", "MemoryMax", add_amount },        { "memory.swap.max", "MemorySwapMax", add_amount },
        { "pids.max", "TasksMax", add_amount },
    };

    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        const char *text = json_text_at(files, known[i].file, "");

        if (*text && known[i].add(properties, known[i].name, text, error) < 0)
            return error_prefix(error, "linux.resources.unified, %s", known[i].file);
    }
    return 0;
}

/* systemd works out BFQ's weight from IOWeight: the same up to 100, and from there 1,000 for 10,000. */
static json_int_t io_weight_for(const json_t *cgroup, json_int_t weight)
{
    if (!cgroup_lacks_bfq(cgroup))
        return weight <= DEFAULT_WEIGHT ? weight : DEFAULT_WEIGHT + (weight - DEFAULT_WEIGHT) * 11;
    return cgroup_io_weight(weight);
}

int properties_add_limits(json_t *properties, const json_t *cgroup, const struct resources *resources,
                          struct error *error)
{
    json_int_t total = resources->memory_and_swap;
    bool is_v2, weighs_disks = resources->disk_weight > 0 && cgroup_folder(cgroup, "blkio", &is_v2) && is_v2;
    const struct {
        const char *name;
        json_int_t value;
    } limits[] = {
        { "MemoryMax", resources->memory },
        { "MemoryLow", resources->memory_reservation },
        /* 0 would say nothing, and one byte is no page. */
        { "MemorySwapMax", total > 0 ? MAX(total - MAX(resources->memory, 0), 1) : total },
        { "TasksMax", resources->tasks > 0 ? resources->tasks + TASK_HEADROOM : resources->tasks },
        { "CPUWeight", resources->cpu_weight },
        { "CPUQuotaPerSecUSec",
          resources->cpu_quota < 0 ? -1 : (json_int_t)MIN(resources_millicpus(resources), INT32_MAX) * 1000 },
        { "CPUQuotaPeriodUSec", resources->cpu_period },
        { "IOWeight", weighs_disks ? io_weight_for(cgroup, resources->disk_weight) : 0 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        if (limits[i].value && add(properties, limits[i].name, json_integer(MAX(limits[i].value, -1)), error) < 0)
            return -1;
    if (add_set(properties, "AllowedCPUs", resources->cpus, error) < 0 ||
        add_set(properties, "AllowedMemoryNodes", resources->memory_nodes, error) < 0)
        return -1;
    return add_unified(properties, resources->unified, error);
}

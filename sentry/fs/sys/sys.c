/* /sys shows one package of single-threaded cores on one memory node, a loopback interface, and no other device. */
#include "sentry/fs/sys/sys.h"
#include "sentry/limits/machine.h"

#include <linux/magic.h>

#include "gofer/protocol/launcher.h"
#include "sentry/fs/synthetic/facts.h"

#define KEY_CPU 0

enum cpu_set_form {
    AS_LIST,
    AS_MAP,
};

#define CPU_SET(label, callback, form) SYNTHETIC_FILE(label, .show = (callback), .argument = (form))

static int show_set(const struct synthetic_node *node, const struct cpu_mask *mask, struct buffer *text)
{
    if (node->entry->argument == AS_MAP)
        facts_append_cpu_map(text, mask, facts_cpu_count(node->kernel));
    else
        facts_append_cpu_list(text, mask);
    return 0;
}

static int show_all_cpus(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct cpu_mask mask = facts_all_cpus(node->kernel);
    return show_set(node, &mask, text);
}

static int show_this_cpu(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct cpu_mask mask = { 0 };
    int cpu = node->keys[KEY_CPU];

    mask.words[cpu / 64] = UINT64_C(1) << (cpu % 64);
    return show_set(node, &mask, text);
}

static int show_highest_cpu(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%d\n", CPU_MASK_BITS - 1);
    return 0;
}

static int show_node_memory(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct machine_memory memory = machine_memory(node->kernel);

    buffer_format(text, "Node 0 MemTotal: %8lu kB\nNode 0 MemFree:  %8lu kB\nNode 0 MemUsed:  %8lu kB\n",
                  memory.total / KIB, memory.available / KIB, (memory.total - memory.available) / KIB);
    return 0;
}

static bool has_cpu(const struct synthetic_node *folder, int cpu)
{
    return (unsigned)cpu < facts_cpu_count(folder->kernel);
}

static void list_cpus(const struct synthetic_node *folder, struct synthetic_listing *listing)
{
    for (int cpu = 0; has_cpu(folder, cpu); cpu++)
        synthetic_list(listing, cpu);
}

static const struct synthetic_entry topology_entries[] = {
    CPU_SET("core_cpus", show_this_cpu, AS_MAP),
    CPU_SET("core_cpus_list", show_this_cpu, AS_LIST),
    CPU_SET("core_id", show_this_cpu, AS_LIST),
    CPU_SET("core_siblings", show_all_cpus, AS_MAP),
    CPU_SET("core_siblings_list", show_all_cpus, AS_LIST),
    CPU_SET("package_cpus", show_all_cpus, AS_MAP),
    CPU_SET("package_cpus_list", show_all_cpus, AS_LIST),
    SYNTHETIC_FILE("physical_package_id", .text = "0\n"),
    CPU_SET("thread_siblings", show_this_cpu, AS_MAP),
    CPU_SET("thread_siblings_list", show_this_cpu, AS_LIST),
    SYNTHETIC_END,
};

static const struct synthetic_entry cpu_entries[] = {
    SYNTHETIC_LINK("node0", .text = "../../node/node0"),
    SYNTHETIC_FILE("online", .text = "1\n"),
    SYNTHETIC_FOLDER("topology", .children = topology_entries),
    SYNTHETIC_END,
};

static const struct synthetic_entry cpu_folder = SYNTHETIC_FOLDER("cpu", .children = cpu_entries);
static const struct synthetic_family cpus = { &cpu_folder, KEY_CPU, .has = has_cpu, .list = list_cpus };

static const struct synthetic_entry cpus_entries[] = {
    SYNTHETIC_FILE("isolated", .text = "\n"),
    SYNTHETIC_FILE("kernel_max", .show = show_highest_cpu),
    SYNTHETIC_FILE("offline", .text = "\n"),
    CPU_SET("online", show_all_cpus, AS_LIST),
    CPU_SET("possible", show_all_cpus, AS_LIST),
    CPU_SET("present", show_all_cpus, AS_LIST),
    SYNTHETIC_END,
};

static const struct synthetic_entry node_entries[] = {
    CPU_SET("cpulist", show_all_cpus, AS_LIST),
    CPU_SET("cpumap", show_all_cpus, AS_MAP),
    SYNTHETIC_FILE("distance", .text = "10\n"),
    SYNTHETIC_FILE("meminfo", .show = show_node_memory),
    SYNTHETIC_END,
};

static const struct synthetic_entry nodes_entries[] = {
    SYNTHETIC_FOLDER("node0", .children = node_entries),
    SYNTHETIC_FILE("online", .text = "0\n"),
    SYNTHETIC_FILE("possible", .text = "0\n"),
    SYNTHETIC_END,
};

static const struct synthetic_entry system_entries[] = {
    SYNTHETIC_FOLDER("cpu", .children = cpus_entries, .family = &cpus),
    SYNTHETIC_FOLDER("node", .children = nodes_entries),
    SYNTHETIC_END,
};

static const struct synthetic_entry loopback_entries[] = {
    SYNTHETIC_FILE("address", .text = "00:00:00:00:00:00\n"),
    SYNTHETIC_FILE("flags", .text = "0x9\n"),
    SYNTHETIC_FILE("ifindex", .text = "1\n"),
    SYNTHETIC_FILE("mtu", .text = "65536\n"),
    SYNTHETIC_FILE("operstate", .text = "unknown\n"),
    SYNTHETIC_FILE("type", .text = "772\n"),
    SYNTHETIC_END,
};

static const struct synthetic_entry huge_page_entries[] = {
    SYNTHETIC_FILE("enabled", .show = facts_show_host_fact, .argument = HOST_FACT_HUGEPAGE_ENABLED),
    SYNTHETIC_FILE("hpage_pmd_size", .text = "2097152\n"),
    SYNTHETIC_END,
};

#define HOLDING(...) .children = ((const struct synthetic_entry[]){ __VA_ARGS__, SYNTHETIC_END })

static const struct synthetic_entry top_entries[] = {
    SYNTHETIC_FOLDER("block"),
    SYNTHETIC_FOLDER("bus"),
    SYNTHETIC_FOLDER("class",
                     HOLDING(SYNTHETIC_FOLDER("net", HOLDING(SYNTHETIC_FOLDER("lo", .children = loopback_entries))))),
    SYNTHETIC_FOLDER("dev", HOLDING(SYNTHETIC_FOLDER("block"), SYNTHETIC_FOLDER("char"))),
    SYNTHETIC_FOLDER("devices", HOLDING(SYNTHETIC_FOLDER("system", .children = system_entries))),
    SYNTHETIC_FOLDER("firmware"),
    SYNTHETIC_FOLDER("fs", HOLDING(SYNTHETIC_FOLDER("cgroup"))),
    SYNTHETIC_FOLDER("kernel",
                     HOLDING(SYNTHETIC_FOLDER(
                         "mm", HOLDING(SYNTHETIC_FOLDER("transparent_hugepage", .children = huge_page_entries))))),
    SYNTHETIC_FOLDER("module"),
    SYNTHETIC_END,
};

static const struct synthetic_entry top = SYNTHETIC_FOLDER("", .children = top_entries);
static const struct synthetic_type sys_type = { .name = "sysfs", .magic = SYSFS_MAGIC, .root = &top };

int sysfs_new(struct kernel *kernel, struct inode **root)
{
    return synthetic_new(kernel, &sys_type, root);
}

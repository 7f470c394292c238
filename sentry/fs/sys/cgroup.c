/* The sandbox's limits as the read-only top of a cgroup tree, which is where the JVM, Go, Node and Rust look. */
#include <linux/magic.h>

#include "policy/policy.h"
#include "sentry/fs/synthetic/facts.h"
#include "sentry/fs/sys/sys.h"
#include "sentry/limits/machine.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

#define CPU_PERIOD_US 100000

static void append_limit(struct buffer *text, uint64_t limit)
{
    if (limit == 0)
        buffer_append_text(text, "max");
    else
        buffer_format(text, "%lu", limit);
}

static int show_memory_limit(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    append_limit(text, node->kernel->policy->limits.memory_bytes);
    buffer_append_char(text, '\n');
    return 0;
}

static uint64_t memory_in_use(struct kernel *kernel)
{
    struct machine_memory memory = machine_memory(kernel);
    return memory.total - memory.available;
}

static int show_memory_in_use(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%lu\n", memory_in_use(node->kernel));
    return 0;
}

static int show_memory_kinds(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "anon %lu\nfile 0\ninactive_file 0\nactive_file 0\n", memory_in_use(node->kernel));
    return 0;
}

static int show_cpu_limit(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    append_limit(text, node->kernel->policy->limits.millicpus * (CPU_PERIOD_US / 1000));
    buffer_format(text, " %d\n", CPU_PERIOD_US);
    return 0;
}

static int show_cpu_use(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct usage usage = sandbox_cpu_usage(node->kernel);

    buffer_format(text, "usage_usec %lu\nuser_usec %lu\nsystem_usec %lu\n",
                  (usage.user_ns + usage.system_ns) / NS_PER_US, usage.user_ns / NS_PER_US,
                  usage.system_ns / NS_PER_US);
    return 0;
}

static int show_cpus(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    facts_append_cpu_list(text, &node->kernel->tasks->cpus);
    return 0;
}

static int show_task_limit(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    append_limit(text, node->kernel->policy->limits.tasks);
    buffer_append_char(text, '\n');
    return 0;
}

static int show_task_count(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%u\n", node->kernel->tasks->task_count);
    return 0;
}

static int show_processes(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    list_for_each(process, &node->kernel->tasks->processes, struct process, kernel_link) {
        if (!process_is_zombie(process))
            buffer_format(text, "%d\n", process->pid);
    }
    return 0;
}

static const struct synthetic_entry top_entries[] = {
    SYNTHETIC_FILE("cgroup.controllers", .text = "cpuset cpu memory pids\n"),
    SYNTHETIC_FILE("cgroup.procs", .show = show_processes),
    SYNTHETIC_FILE("cgroup.subtree_control", .text = "\n"),
    SYNTHETIC_FILE("cgroup.type", .text = "domain\n"),
    SYNTHETIC_FILE("cpu.max", .show = show_cpu_limit),
    SYNTHETIC_FILE("cpu.stat", .show = show_cpu_use),
    SYNTHETIC_FILE("cpu.weight", .text = "100\n"),
    SYNTHETIC_FILE("cpuset.cpus", .show = show_cpus),
    SYNTHETIC_FILE("cpuset.cpus.effective", .show = show_cpus),
    SYNTHETIC_FILE("cpuset.mems", .text = "0\n"),
    SYNTHETIC_FILE("cpuset.mems.effective", .text = "0\n"),
    SYNTHETIC_FILE("memory.current", .show = show_memory_in_use),
    SYNTHETIC_FILE("memory.high", .text = "max\n"),
    SYNTHETIC_FILE("memory.low", .text = "0\n"),
    SYNTHETIC_FILE("memory.max", .show = show_memory_limit),
    SYNTHETIC_FILE("memory.stat", .show = show_memory_kinds),
    SYNTHETIC_FILE("memory.swap.current", .text = "0\n"),
    SYNTHETIC_FILE("memory.swap.max", .text = "0\n"),
    SYNTHETIC_FILE("pids.current", .show = show_task_count),
    SYNTHETIC_FILE("pids.max", .show = show_task_limit),
    SYNTHETIC_END,
};

static const struct synthetic_entry top = SYNTHETIC_FOLDER("", .children = top_entries);
static const struct synthetic_type cgroup_type = { .name = "cgroup2", .magic = CGROUP2_SUPER_MAGIC, .root = &top };

int cgroupfs_new(struct kernel *kernel, struct inode **root)
{
    return synthetic_new(kernel, &cgroup_type, root);
}

/* The files that describe the sandbox as a machine: its limits are its size, and its guests are its only load. */
#include <stdlib.h>
#include <string.h>

#include "sentry/core/launcher.h"
#include "sentry/fs/proc/internal.h"
#include "sentry/fs/synthetic/facts.h"
#include "sentry/limits/machine.h"

int proc_show_cpuinfo(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    int error = facts_read_and_close(host_open_fact(node->kernel, HOST_FACT_CPUINFO), text);
    if (error)
        return error;

    const char *end = buffer_text(text);
    for (unsigned cpu = facts_cpu_count(node->kernel); cpu > 0 && end; cpu--) {
        end = strstr(end, "\n\n");
        end = end ? end + 2 : NULL;
    }
    if (end)
        buffer_truncate(text, end - buffer_text(text));
    return 0;
}

int proc_show_meminfo(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct machine_memory memory = machine_memory(node->kernel);
    uint64_t used = memory.total - memory.available;
    const struct {
        const char *name;
        uint64_t bytes;
    } lines[] = {
        { "MemTotal:", memory.total },
        { "MemFree:", memory.available },
        { "MemAvailable:", memory.available },
        { "Buffers:", 0 },
        { "Cached:", 0 },
        { "SwapCached:", 0 },
        { "Active:", used },
        { "Inactive:", 0 },
        { "Active(anon):", used },
        { "Inactive(anon):", 0 },
        { "Active(file):", 0 },
        { "Inactive(file):", 0 },
        { "Unevictable:", 0 },
        { "Mlocked:", 0 },
        { "SwapTotal:", 0 },
        { "SwapFree:", 0 },
        { "Dirty:", 0 },
        { "Writeback:", 0 },
        { "AnonPages:", used },
        { "Mapped:", 0 },
        { "Shmem:", 0 },
        { "Slab:", 0 },
        { "SReclaimable:", 0 },
        { "SUnreclaim:", 0 },
        { "CommitLimit:", memory.total },
        { "Committed_AS:", used },
    };

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        buffer_format(text, "%-15s %8lu kB\n", lines[i].name, lines[i].bytes / KIB);
    buffer_append_text(text, "HugePages_Total:       0\nHugePages_Free:        0\nHugepagesize:       2048 kB\n");
    return 0;
}

int proc_show_vmstat(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct machine_memory memory = machine_memory(node->kernel);

    buffer_format(text, "nr_free_pages %lu\nnr_anon_pages %lu\npgpgin 0\npgpgout 0\npswpin 0\npswpout 0\noom_kill 0\n",
                  memory.available / PAGE_BYTES, (memory.total - memory.available) / PAGE_BYTES);
    return 0;
}

static unsigned running_count(const struct kernel *kernel)
{
    unsigned count = 0;

    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link) {
        list_for_each(task, &process->tasks, struct task, process_link)
            count += task_state_letter(task) == 'R';
    }
    /* Those that sleep in a native call look the same as those that run. */
    return MIN(count, facts_cpu_count(kernel));
}

static uint64_t idle_ns(struct kernel *kernel, const struct usage *usage)
{
    uint64_t offered = machine_uptime() * facts_cpu_count(kernel);
    return offered - MIN(offered, usage->user_ns + usage->system_ns);
}

static void append_cpu_times(struct buffer *text, const struct usage *usage, uint64_t idle, unsigned shares)
{
    uint64_t unit = NS_PER_TICK * shares;
    buffer_format(text, " %lu 0 %lu %lu 0 0 0 0 0 0\n", usage->user_ns / unit, usage->system_ns / unit, idle / unit);
}

int proc_show_machine_stat(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct kernel *kernel = node->kernel;
    struct usage usage = sandbox_cpu_usage(kernel);
    uint64_t idle = idle_ns(kernel, &usage);
    unsigned cpus = facts_cpu_count(kernel);

    buffer_append_text(text, "cpu ");
    append_cpu_times(text, &usage, idle, 1);
    /* The host does not say where the time was spent, so each processor gets an equal share. */
    for (unsigned cpu = 0; cpu < cpus; cpu++) {
        buffer_format(text, "cpu%u", cpu);
        append_cpu_times(text, &usage, idle, cpus);
    }
    buffer_format(text, "intr %lu\nctxt %lu\n", kernel->gofer_request_count, kernel->trap_count);
    buffer_format(text, "btime %ld\nprocesses %lu\nprocs_running %u\nprocs_blocked 0\n",
                  (clock_now(CLOCK_REALTIME) - machine_uptime()) / NS_PER_SECOND, kernel->tasks->tasks_created,
                  running_count(kernel));
    buffer_append_text(text, "softirq 0 0 0 0 0 0 0 0 0 0 0\n");
    return 0;
}

static void append_hundredths(struct buffer *text, uint64_t hundredths, char separator)
{
    buffer_format(text, "%lu.%02lu%c", hundredths / 100, hundredths % 100, separator);
}

int proc_show_uptime(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct usage usage = sandbox_cpu_usage(node->kernel);

    append_hundredths(text, machine_uptime() / NS_PER_TICK, ' ');
    append_hundredths(text, idle_ns(node->kernel, &usage) / NS_PER_TICK, '\n');
    return 0;
}

int proc_show_loadavg(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const uint64_t *loads = machine_loads(node->kernel);
    const struct tasks *tasks = node->kernel->tasks;

    for (int i = 0; i < LOAD_AVERAGE_COUNT; i++)
        append_hundredths(text, loads[i] * 100 / LOAD_ONE, ' ');
    buffer_format(text, "%u/%u %d\n", running_count(node->kernel), tasks->task_count, tasks->last_id);
    return 0;
}

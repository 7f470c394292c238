/*
 * Memory is what the host cannot drop: anonymous and swapped pages, page tables, memory files and the sentry's heap.
 * Summing resident sizes is cheap but counts a page once for each process that shares it, so a sum that passes the
 * limit is confirmed by proportional sizes. The nearer the limit, the sooner the next sample.
 */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/limits/limits.h"
#include "sentry/mm/memory_file.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

/* About as fast as one core can fault in fresh pages. */
#define GROWTH_PER_CPU_MS (2 * MIB)
#define SHORTEST_INTERVAL (2 * NS_PER_MS)
#define LONGEST_INTERVAL (250 * NS_PER_MS)
/* The kernel thread rests this many times as long as a sample took. */
#define REST_FACTOR 10
/* The heap may pass the limit by this much, so that a sample normally gives the verdict and its explanation. */
#define HEAP_MARGIN (32 * MIB)

struct tally {
    uint64_t private_bytes, shared_bytes, page_tables;
};

static bool read_report(const struct task *task, enum guest_proc_file file, char text[static PAGE_BYTES])
{
    AUTO_CLOSE int fd = host_open_guest_file(task->kernel, platform_host_tid(task->thread), file);
    ssize_t size = fd < 0 ? -1 : pread(fd, text, PAGE_BYTES - 1, 0);

    text[MAX(size, 0)] = '\0';
    return size > 0;
}

static void count_task(const struct task *task, bool proportionally, struct tally *tally)
{
    char text[PAGE_BYTES];

    if (proportionally && read_report(task, GUEST_PROC_SMAPS_ROLLUP, text)) {
        tally->private_bytes += report_bytes(text, "\nPss_Anon:") + report_bytes(text, "\nSwapPss:");
        tally->shared_bytes += report_bytes(text, "\nPss_Shmem:");
    } else if (read_report(task, GUEST_PROC_STATUS, text)) {
        tally->private_bytes += report_bytes(text, "\nRssAnon:") + report_bytes(text, "\nVmSwap:");
        tally->shared_bytes += report_bytes(text, "\nRssShmem:");
        tally->page_tables += proportionally ? 0 : report_bytes(text, "\nVmPTE:");
    }
}

/* As a vfork child is, until it execs. */
static bool is_counted_with_parent(const struct task *task)
{
    const struct task *parent = task->process->parent ? process_live_task(task->process->parent) : NULL;
    return parent && parent->mm == task->mm;
}

static uint64_t measure(struct memory_watch *watch, bool proportionally, struct tally *tally)
{
    tally->private_bytes = tally->shared_bytes = 0;
    list_for_each(process, &watch->kernel->tasks->processes, struct process, kernel_link) {
        const struct task *task = process_live_task(process);
        if (task && !is_counted_with_parent(task))
            count_task(task, proportionally, tally);
    }
    /* Mapped memory files are in both figures, and shared anonymous memory only in the second. */
    uint64_t files = memory_files_host_bytes(watch->kernel);
    return tally->private_bytes + tally->page_tables + MAX(files, tally->shared_bytes) + mem_bytes_in_use();
}

static int64_t time_to_fill(const struct kernel *kernel, uint64_t room)
{
    uint64_t milliseconds = room / (GROWTH_PER_CPU_MS * cpu_mask_count(&kernel->tasks->cpus));

    return MAX(SHORTEST_INTERVAL, (int64_t)MIN(milliseconds, LONGEST_INTERVAL / NS_PER_MS) * NS_PER_MS);
}

static uint64_t enforced_limit(const struct kernel *kernel)
{
    const struct policy_limits *limits = &kernel->policy->limits;
    return limits->memory_bytes && !limits->by_cgroup ? limits->memory_bytes : UINT64_MAX;
}

static void kill_guests(struct kernel *kernel)
{
    observe_limit(kernel, NULL, LIMIT_MEMORY);
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link)
        process_begin_exit(process, SIGKILL);
}

static void sample(struct loop_timer *timer)
{
    struct memory_watch *watch = container_of(timer, struct memory_watch, timer);
    struct kernel *kernel = watch->kernel;
    uint64_t limit = enforced_limit(kernel);
    int64_t started = clock_now(CLOCK_THREAD_CPUTIME_ID);
    struct tally tally = { 0 };

    watch->used = measure(watch, false, &tally);
    if (watch->used > limit)
        watch->used = measure(watch, true, &tally);
    watch->peak = MAX(watch->peak, watch->used);
    if (watch->used > limit)
        kill_guests(kernel);

    int64_t rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - started) * REST_FACTOR;
    int64_t interval = watch->used > limit ? LONGEST_INTERVAL : time_to_fill(kernel, limit - watch->used);
    loop_timer_set(kernel->loop, timer, deadline_after(MAX(interval, rest)));
}

void memory_watch_start(struct memory_watch *watch, struct kernel *kernel)
{
    uint64_t limit = enforced_limit(kernel);

    watch->kernel = kernel;
    watch->timer.expired = sample;
    if (limit < SIZE_MAX - HEAP_MARGIN)
        mem_set_limit(limit + HEAP_MARGIN);
    loop_timer_set(kernel->loop, &watch->timer, deadline_after(time_to_fill(kernel, limit)));
}

uint64_t limits_memory_in_use(const struct kernel *kernel)
{
    uint64_t heap = mem_bytes_in_use();
    return MAX(kernel->limits->memory_watch.used, heap);
}

uint64_t limits_peak_memory(const struct kernel *kernel)
{
    return MAX(kernel->limits->memory_watch.peak, kernel->tasks->ended_usage.peak_resident_kib * KIB);
}

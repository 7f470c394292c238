/*
 * Memory is what the host cannot drop: anonymous and swapped pages, page tables, memory files and the sentry's heap.
 * Summing resident sizes is cheap but counts a page once for each process that shares it, so a sum that passes the
 * limit is confirmed by proportional sizes. The nearer the limit, the sooner the next sample.
 *
 * At the limit, the command that holds the most is killed. What it stored in tmpfs stays, and would doom every other
 * command and the `rm` that could help. So while that lasts the limit is a little higher, and memory files cannot grow.
 */
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/limits/limits.h"
#include "sentry/mm/memory_file.h"
#include "sentry/task/account.h"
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
/* Room for a shell and its tools, and for the overshoot of a command that fills a file. */
#define LARGEST_GRACE (16 * MIB)

static bool read_report(const struct task *task, enum guest_proc_file file, char text[static PAGE_BYTES])
{
    AUTO_CLOSE int fd = host_open_guest_file(task->kernel, platform_host_tid(task->thread), file);
    ssize_t size = fd < 0 ? -1 : pread(fd, text, PAGE_BYTES - 1, 0);

    text[MAX(size, 0)] = '\0';
    return size > 0;
}

static void count_task(const struct task *task, bool proportionally)
{
    struct account_memory *tally = &task->process->account->memory;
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

/* Mapped memory files are in both figures, and shared anonymous memory only in the second. */
static uint64_t sum_of(const struct account_memory *memory)
{
    return memory->private_bytes + memory->page_tables + MAX(memory->files, memory->shared_bytes) + memory->heap;
}

/* A proportional measure keeps the page tables of the one before, since its report lacks them. */
static void measure(struct memory_watch *watch, bool proportionally)
{
    struct tasks *tasks = watch->kernel->tasks;
    struct account_memory all = { .heap = mem_bytes_in_use() };

    list_for_each(account, &tasks->accounts, struct account, link) {
        struct account_memory *memory = &account->memory;

        memory->private_bytes = memory->shared_bytes = memory->files = 0;
        memory->page_tables = proportionally ? memory->page_tables : 0;
        memory->heap = MIN(memory->heap, all.heap);
    }
    list_for_each(process, &tasks->processes, struct process, kernel_link) {
        const struct task *task = process_live_task(process);
        if (task && !is_counted_with_parent(task))
            count_task(task, proportionally);
    }
    all.files = memory_files_measure(watch->kernel);
    list_for_each(account, &tasks->accounts, struct account, link) {
        all.private_bytes += account->memory.private_bytes;
        all.shared_bytes += account->memory.shared_bytes;
        all.page_tables += account->memory.page_tables;
    }
    watch->used = sum_of(&all);
    watch->stored = all.files + all.heap;
}

static void measure_exactly_above(struct memory_watch *watch, uint64_t threshold)
{
    measure(watch, false);
    if (watch->used > threshold)
        measure(watch, true);
    watch->peak = MAX(watch->peak, watch->used);
    list_for_each(account, &watch->kernel->tasks->accounts, struct account, link)
        account->memory.peak = MAX(account->memory.peak, sum_of(&account->memory));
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

static void kill_command(struct memory_watch *watch, struct account *account)
{
    struct kernel *kernel = watch->kernel;
    uint64_t stored = MIN(account->memory.files + account->memory.heap, watch->stored);

    account->memory.when_killed = MAX(sum_of(&account->memory), 1);
    if (!watch->grace)
        watch->stored_by_others = watch->stored - stored;
    watch->grace = MIN(watch->grace + stored, LARGEST_GRACE);
    observe_out_of_memory(kernel, account);
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link)
        if (process->account == account)
            process_begin_exit(process, SIGKILL);
}

/* What stays in use once the commands that have been killed are gone. */
static uint64_t lasting_use(const struct memory_watch *watch)
{
    uint64_t leaving = 0;

    list_for_each(account, &watch->kernel->tasks->accounts, struct account, link)
        if (account->process_count)
            leaving += MIN(sum_of(&account->memory), account->memory.when_killed);
    return watch->used - MIN(leaving, watch->used);
}

static void kill_largest_command(struct memory_watch *watch)
{
    struct account *largest = NULL;

    list_for_each(account, &watch->kernel->tasks->accounts, struct account, link)
        if (account->process_count && !account->memory.when_killed &&
            (!largest || sum_of(&account->memory) > sum_of(&largest->memory)))
            largest = account;
    if (largest)
        kill_command(watch, largest);
}

static void sample(struct loop_timer *timer)
{
    struct memory_watch *watch = container_of(timer, struct memory_watch, timer);
    struct kernel *kernel = watch->kernel;
    uint64_t limit = enforced_limit(kernel);
    int64_t started = clock_now(CLOCK_THREAD_CPUTIME_ID);

    measure_exactly_above(watch, limit);
    watch->grace = MIN(watch->grace, watch->stored - MIN(watch->stored_by_others, watch->stored));
    if (lasting_use(watch) > limit + watch->grace)
        kill_largest_command(watch);
    memory_files_set_full(kernel, watch->grace && lasting_use(watch) > limit);

    int64_t rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - started) * REST_FACTOR;
    int64_t interval = time_to_fill(kernel, limit + watch->grace - MIN(watch->used, limit + watch->grace));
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

uint64_t limits_measure_memory(struct kernel *kernel)
{
    measure_exactly_above(&kernel->limits->memory_watch, 0);
    return kernel->limits->memory_watch.used;
}

uint64_t limits_peak_memory(const struct kernel *kernel)
{
    return MAX(kernel->limits->memory_watch.peak, kernel->tasks->ended_usage.peak_resident_kib * KIB);
}

/* A container's engine chooses the score itself. Where the host refuses, it goes by size alone. */
void limits_offer_to_host(const struct task *task)
{
    static const char highest[] = "1000";

    if (task->kernel->policy->command_is_init)
        return;
    AUTO_CLOSE int fd = host_open_guest_file(task->kernel, platform_host_tid(task->thread), GUEST_PROC_OOM_SCORE_ADJ);
    if (fd >= 0)
        host_write_all(fd, highest, sizeof(highest) - 1);
}

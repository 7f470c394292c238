#include "sentry/task/usage.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/core/launcher.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

void usage_add(struct usage *total, const struct usage *part)
{
    total->user_ns += part->user_ns;
    total->system_ns += part->system_ns;
    total->peak_resident_kib = MAX(total->peak_resident_kib, part->peak_resident_kib);
    total->minor_faults += part->minor_faults;
    total->major_faults += part->major_faults;
    total->voluntary_switches += part->voluntary_switches;
    total->involuntary_switches += part->involuntary_switches;
}

static uint64_t from_timeval(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_US;
}

struct rusage usage_to_rusage(const struct usage *usage)
{
    return (struct rusage){
        .ru_utime = ns_to_timeval(usage->user_ns),
        .ru_stime = ns_to_timeval(usage->system_ns),
        .ru_maxrss = (long)usage->peak_resident_kib,
        .ru_minflt = (long)usage->minor_faults,
        .ru_majflt = (long)usage->major_faults,
        .ru_nvcsw = (long)usage->voluntary_switches,
        .ru_nivcsw = (long)usage->involuntary_switches,
    };
}

struct usage usage_from_rusage(const struct rusage *rusage)
{
    return (struct usage){
        .user_ns = from_timeval(rusage->ru_utime),
        .system_ns = from_timeval(rusage->ru_stime),
        .peak_resident_kib = (uint64_t)rusage->ru_maxrss,
        .minor_faults = (uint64_t)rusage->ru_minflt,
        .major_faults = (uint64_t)rusage->ru_majflt,
        .voluntary_switches = (uint64_t)rusage->ru_nvcsw,
        .involuntary_switches = (uint64_t)rusage->ru_nivcsw,
    };
}

/* A thread by which to name the host process, or NULL if it has none. */
static const struct platform_thread *any_host_thread(const struct process *process)
{
    list_for_each(task, &process->tasks, struct task, process_link) {
        if (task->thread)
            return task->thread;
    }
    return NULL;
}

static int64_t host_process_time(const struct platform_thread *thread, enum cpu_measure measure)
{
    return clock_now(cpu_clock_id(platform_host_pid(thread), measure));
}

/* The host samples user and system time at ticks. Like getrusage, share out the precise total in their proportion. */
struct cpu_time process_cpu_time(const struct process *process)
{
    const struct platform_thread *thread = any_host_thread(process);

    if (!thread)
        return (struct cpu_time){ 0 };
    int64_t total = host_process_time(thread, CPU_PRECISE);
    int64_t user_sampled = host_process_time(thread, CPU_USER);
    int64_t all_sampled = host_process_time(thread, CPU_USER_AND_SYSTEM);
    int64_t user = all_sampled > user_sampled ? (int64_t)((__int128)total * user_sampled / all_sampled) : total;
    return (struct cpu_time){ .user = user, .system = total - user };
}

int64_t process_cpu_clock(const struct process *process, enum cpu_measure measure)
{
    const struct platform_thread *thread = any_host_thread(process);

    if (thread)
        return host_process_time(thread, measure);
    return (int64_t)(process->final_usage.user_ns + (measure == CPU_USER ? 0 : process->final_usage.system_ns));
}

struct usage process_usage(const struct process *process)
{
    if (process_is_zombie(process) || process_is_reaper(process))
        return process->final_usage;
    struct cpu_time time = process_cpu_time(process);
    return (struct usage){ .user_ns = (uint64_t)time.user, .system_ns = (uint64_t)time.system };
}

int64_t task_cpu_time(const struct task *task)
{
    char text[64] = "";

    if (!task->thread)
        return -ESRCH;
    /* The host lets only its own process read a thread's clock, so ask the scheduler's statistics. */
    AUTO_CLOSE int fd = host_open_guest_file(task->kernel, platform_host_tid(task->thread), GUEST_PROC_SCHEDSTAT);
    if (fd < 0 || pread(fd, text, sizeof text - 1, 0) <= 0)
        return -ESRCH;
    return strtoll(text, NULL, 10);
}

struct usage sandbox_cpu_usage(struct kernel *kernel)
{
    struct usage total = kernel->tasks->ended_usage;
    struct usage *shown = &kernel->tasks->cpu_shown;

    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link) {
        if (!process_is_zombie(process)) {
            struct usage usage = process_usage(process);
            usage_add(&total, &usage);
        }
    }
    /* A process is in neither sum while the host tears it down, and these must never fall. */
    shown->user_ns = MAX(shown->user_ns, total.user_ns);
    shown->system_ns = MAX(shown->system_ns, total.system_ns);
    return *shown;
}

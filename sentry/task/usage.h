/* CPU time and memory that guests have used, as the host counts them for their host threads. Nothing here parks. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>

struct kernel;
struct process;
struct task;

struct usage {
    uint64_t user_ns, system_ns;
    uint64_t peak_resident_kib;
    uint64_t minor_faults, major_faults;
    uint64_t voluntary_switches, involuntary_switches;
};

/* One direction of /proc/PID/io. */
struct io_counts {
    uint64_t calls, bytes;
};

static inline void io_counts_add(struct io_counts *total, struct io_counts part)
{
    total->calls += part.calls;
    total->bytes += part.bytes;
}

/* Sums the counts, and keeps the larger peak. */
void usage_add(struct usage *total, const struct usage *part);
struct rusage usage_to_rusage(const struct usage *usage);
struct usage usage_from_rusage(const struct rusage *rusage);

/* CPU time alone while the process lives, and everything once it is a zombie. Costs up to three host calls. */
struct usage process_usage(const struct process *process);

/* A live thread's CPU time in nanoseconds, or -ESRCH. It asks the launcher, so keep it off hot paths. */
int64_t task_cpu_time(const struct task *task);

/* CPU time alone, of every process that the sandbox has had. */
struct usage sandbox_cpu_usage(struct kernel *kernel);

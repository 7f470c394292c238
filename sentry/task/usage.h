/* CPU time and memory that guests have used, as the host counts them for their host threads. Nothing here parks. */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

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

/* A negative clock id is the complement of a process or thread id, above these three bits. */
#define CPU_CLOCK_ID_SHIFT 3
#define CPU_CLOCK_OF_THREAD 4
#define CPU_CLOCK_MEASURE_MASK 3

static inline clockid_t cpu_clock_id(pid_t id, int kind)
{
    return (clockid_t)(~(uint32_t)id << CPU_CLOCK_ID_SHIFT | kind);
}

/* As in the low bits of a negative clock id. */
enum cpu_measure {
    CPU_USER_AND_SYSTEM,
    CPU_USER,
    CPU_PRECISE,
};

struct cpu_time {
    int64_t user, system;
};

/* What all the threads of a process have used, dead ones too. Zero once the last has been through platform_exit. */
struct cpu_time process_cpu_time(const struct process *process);
/* One measure of it, which stands still once the process has ended. */
int64_t process_cpu_clock(const struct process *process, enum cpu_measure measure);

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

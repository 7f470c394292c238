/* The sandbox as a machine: what sysinfo(), /proc/meminfo, /proc/loadavg and /proc/uptime show. Nothing here parks. */
#pragma once

#include <stdint.h>

struct kernel;

#define LOAD_AVERAGE_COUNT 3
#define LOAD_ONE 65536 /* the fixed point of sysinfo() */

struct machine_memory {
    uint64_t total;     /* bytes: the memory limit, or the host's memory if that is less */
    uint64_t available; /* never more than the host has */
};

/* What is remembered between questions. It starts zeroed. */
struct machine_state {
    struct machine_memory memory;
    int64_t memory_time;
    uint64_t loads[LOAD_AVERAGE_COUNT];
    uint64_t load_cpu_ns;
    int64_t load_uptime;
};

struct machine_memory machine_memory(struct kernel *kernel);

/* The figure after `label` in a host /proc file that counts in kB, or 0. */
uint64_t report_bytes(const char *text, const char *label);

/* The host's: programs compare it, and the start times of processes, with CLOCK_BOOTTIME from the vDSO. */
int64_t machine_uptime(void);

/* Over 1, 5 and 15 minutes, in units of LOAD_ONE. They count the CPUs that guests kept busy, not tasks that queued. */
const uint64_t *machine_loads(struct kernel *kernel);

/* Every figure is worked out when someone asks, so an idle sandbox runs no timer for it. */
#include "sentry/limits/machine.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/limits/limits.h"
#include "sentry/task/table.h"

/* glibc calls sysinfo() behind qsort() and sysconf(), so the answer is kept for a while. */
#define MEMORY_FRESH_FOR (100 * NS_PER_MS)
#define LOAD_PERIOD (5 * NS_PER_SECOND)
/* After two hours nothing is left of the old averages. */
#define LOAD_MAX_PERIODS 1440

uint64_t report_bytes(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, 10) * KIB : 0;
}

static void measure_memory(struct kernel *kernel, struct machine_memory *memory)
{
    uint64_t limit = kernel->policy->limits.memory_bytes;
    char text[256] = "";

    AUTO_CLOSE int fd = host_open_fact(kernel, HOST_FACT_MEMINFO);
    if (fd < 0 || pread(fd, text, sizeof text - 1, 0) <= 0) {
        memory->total = MAX(memory->total, limit);
        return;
    }
    memory->total = report_bytes(text, "MemTotal:");
    if (limit)
        memory->total = MIN(memory->total, ALIGN_DOWN(limit, PAGE_BYTES));
    uint64_t used = ALIGN_UP(limits_memory_in_use(kernel), PAGE_BYTES);
    uint64_t on_host = report_bytes(text, "MemAvailable:");
    memory->available = MIN(memory->total - MIN(used, memory->total), on_host);
}

struct machine_memory machine_memory(struct kernel *kernel)
{
    struct machine_state *state = &kernel->limits->machine;
    int64_t now = monotonic_now();

    if (state->memory_time == 0 || now - state->memory_time > MEMORY_FRESH_FOR) {
        measure_memory(kernel, &state->memory);
        state->memory_time = now;
    }
    return state->memory;
}

int64_t machine_uptime(void)
{
    return clock_now(CLOCK_BOOTTIME);
}

const uint64_t *machine_loads(struct kernel *kernel)
{
    /* LOAD_ONE * exp(-5 s / 1, 5 and 15 minutes) */
    static const uint64_t decay[LOAD_AVERAGE_COUNT] = { 60296, 64453, 65173 };
    struct machine_state *state = &kernel->limits->machine;
    int64_t elapsed = monotonic_now() - kernel->boot_time - state->load_uptime;

    if (elapsed < LOAD_PERIOD)
        return state->loads;
    struct usage usage = sandbox_cpu_usage(kernel);
    uint64_t cpu_ns = usage.user_ns + usage.system_ns;
    uint64_t busy = (cpu_ns - state->load_cpu_ns) / ((uint64_t)elapsed / LOAD_ONE);
    for (int64_t period = 0; period < MIN(elapsed / LOAD_PERIOD, LOAD_MAX_PERIODS); period++) {
        for (int i = 0; i < LOAD_AVERAGE_COUNT; i++)
            state->loads[i] = (state->loads[i] * decay[i] + busy * (LOAD_ONE - decay[i])) / LOAD_ONE;
    }
    state->load_cpu_ns = cpu_ns;
    state->load_uptime += elapsed;
    return state->loads;
}

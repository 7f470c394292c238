/* The life of the limits' state, and --output-limit. */
#include "sentry/limits/limits.h"

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/task/observe.h"

int limits_init(struct kernel *kernel, struct error *error)
{
    kernel->limits = NEW(struct limits);
    if (!kernel->limits)
        return error_set(error, "out of memory");
    memory_watch_start(&kernel->limits->memory_watch, kernel);
    cpu_throttle_start(&kernel->limits->cpu_throttle, kernel);
    return 0;
}

void limits_destroy(struct kernel *kernel)
{
    loop_timer_cancel(kernel->loop, &kernel->limits->memory_watch.timer);
    loop_timer_cancel(kernel->loop, &kernel->limits->cpu_throttle.timer);
    mem_free(TAKE(kernel->limits));
}

size_t limits_output_allowance(const struct kernel *kernel, size_t size)
{
    uint64_t limit = kernel->policy->limits.output_bytes;
    return limit ? MIN(size, limit - MIN(kernel->limits->output_bytes, limit)) : size;
}

size_t limits_charge_output(struct kernel *kernel, size_t size)
{
    size_t allowed = limits_output_allowance(kernel, size);

    if (allowed < size && kernel->limits->output_bytes <= kernel->policy->limits.output_bytes)
        observe_limit(kernel, NULL, LIMIT_OUTPUT);
    kernel->limits->output_bytes += size;
    return allowed;
}

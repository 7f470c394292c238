#include "sentry/task/resident.h"

#include "sentry/core/kernel.h"

void resident_close(struct resident *resident)
{
    if (!resident || !resident->desk || resident->is_closed)
        return;
    resident->desk->shared->head |= HEAD_CLOSED;
    resident->is_closed = true;
    loop_put_off(resident->kernel->loop, &resident->kernel->settling);
}

void residents_settle(struct kernel *kernel)
{
    if (kernel->settling.run)
        kernel->settling.run(&kernel->settling);
}

#include "sentry/task/resident.h"

#include "sentry/core/kernel.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

void resident_close(struct resident *resident)
{
    if (!resident || !resident->desk || resident->is_closed)
        return;
    resident->desk->shared->head |= HEAD_CLOSED;
    resident->is_closed = true;
    loop_put_off(resident->kernel->loop, &resident->kernel->settling);
}

void residents_close(struct kernel *kernel)
{
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link)
        resident_close(&process->resident);
}

void residents_settle(struct kernel *kernel)
{
    if (kernel->settling.run)
        kernel->settling.run(&kernel->settling);
}

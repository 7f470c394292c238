#include "sentry/ipc/ipc.h"

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/ipc/aio.h"
#include "sentry/ipc/message.h"
#include "sentry/ipc/posix_queue.h"
#include "sentry/ipc/semaphore.h"
#include "sentry/vfs/inode.h"

int ipc_init(struct kernel *kernel, struct error *error)
{
    kernel->ipc = NEW(struct ipc);
    if (!kernel->ipc)
        return error_set(error, "out of memory");
    kernel->ipc->host_stream_device = vfs_new_device_number(kernel);
    return 0;
}

void ipc_destroy(struct kernel *kernel)
{
    semaphores_destroy(kernel->ipc);
    message_queues_destroy(kernel->ipc);
    posix_queues_destroy(kernel->ipc);
    hash_destroy(&kernel->ipc->aio_contexts);
    mem_free(TAKE(kernel->ipc));
}

void ipc_process_exit(struct process *process)
{
    semaphores_undo(process);
    aio_forget_process(process);
}

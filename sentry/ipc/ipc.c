#include "sentry/ipc/ipc.h"

#include "base/memory.h"
#include "sentry/core/kernel.h"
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
    mem_free(TAKE(kernel->ipc));
}

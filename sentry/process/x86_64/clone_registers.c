/* Where x86-64 keeps a thread's stack pointer and its thread-local storage. */
#include <linux/sched.h>

#include "sentry/process/clone.h"

void clone_set_registers(struct platform_thread *child, const struct clone_request *request)
{
    if (request->stack.value)
        platform_regs(child)->rsp = request->stack.value;
    if (request->flags & CLONE_SETTLS)
        platform_regs(child)->fs_base = request->tls;
}

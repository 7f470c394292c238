/* Where x86-64 keeps a thread's stack pointer. */
#include <linux/sched.h>

#include "sentry/process/clone.h"

void clone_set_registers(struct platform_thread *child, const struct clone_request *request)
{
    if (request->stack.value)
        platform_general_regs(child)->rsp = request->stack.value;
}

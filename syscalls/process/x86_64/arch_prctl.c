/* The host serves the FS and GS requests by itself. The rest fail as on a processor without the feature. */
#include <asm/prctl.h>

#include "syscalls/process/handlers.h"

long sys_arch_prctl(struct task *task, const struct syscall_args *args)
{
    switch (arg_int(args, 0)) {
    case ARCH_GET_CPUID:
        return 1;
    case ARCH_SET_CPUID:
        return -ENODEV;
    default:
        return -EINVAL;
    }
}

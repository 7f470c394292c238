/* System V shared memory. */
#include "sentry/mm/shm.h"

#include "syscalls/memory/handlers.h"

long sys_shmget(struct task *task, const struct syscall_args *args)
{
    return shm_get(task, arg_int(args, 0), arg_u64(args, 1), arg_int(args, 2));
}

long sys_shmctl(struct task *task, const struct syscall_args *args)
{
    return shm_control(task, arg_int(args, 0), arg_int(args, 1), arg_addr(args, 2));
}

long sys_shmat(struct task *task, const struct syscall_args *args)
{
    return shm_attach(task, arg_int(args, 0), arg_addr(args, 1), arg_int(args, 2));
}

long sys_shmdt(struct task *task, const struct syscall_args *args)
{
    return shm_detach(task, arg_addr(args, 0));
}

/* System V semaphores and message queues. */
#include "sentry/ipc/message.h"
#include "sentry/ipc/semaphore.h"
#include "sentry/task/wait.h"
#include "sentry/time/time.h"
#include "syscalls/ipc/handlers.h"

long sys_semget(struct task *task, const struct syscall_args *args)
{
    return semaphore_get(task, arg_int(args, 0), arg_int(args, 1), arg_int(args, 2));
}

static long operate(struct task *task, const struct syscall_args *args, guest_addr timeout)
{
    struct sembuf operations[SEMAPHORE_OPERATIONS_MAX];
    uint32_t count = arg_u32(args, 2);
    int64_t ns = -1;

    if (count > SEMAPHORE_OPERATIONS_MAX)
        return -E2BIG;
    if (count == 0)
        return -EINVAL;
    int result = copy_from_guest(task, operations, arg_addr(args, 1), count * sizeof(operations[0]));
    if (result == 0 && timeout.value)
        result = copy_duration_from_guest(task, &ns, timeout);
    return result < 0 ? result : semaphore_operate(task, arg_int(args, 0), operations, count, task_deadline(task, ns));
}

long sys_semop(struct task *task, const struct syscall_args *args)
{
    return operate(task, args, GUEST_ADDR(0));
}

long sys_semtimedop(struct task *task, const struct syscall_args *args)
{
    return operate(task, args, arg_addr(args, 3));
}

long sys_semctl(struct task *task, const struct syscall_args *args)
{
    return semaphore_control(task, arg_int(args, 0), arg_int(args, 1), arg_int(args, 2), arg_u64(args, 3));
}

long sys_msgget(struct task *task, const struct syscall_args *args)
{
    return message_queue_get(task, arg_int(args, 0), arg_int(args, 1));
}

long sys_msgsnd(struct task *task, const struct syscall_args *args)
{
    return message_queue_send(task, arg_int(args, 0), arg_addr(args, 1), arg_u64(args, 2), arg_int(args, 3));
}

long sys_msgrcv(struct task *task, const struct syscall_args *args)
{
    return message_queue_receive(task, arg_int(args, 0), arg_addr(args, 1), arg_u64(args, 2), arg_i64(args, 3),
                                 arg_int(args, 4));
}

long sys_msgctl(struct task *task, const struct syscall_args *args)
{
    return message_queue_control(task, arg_int(args, 0), arg_int(args, 1), arg_addr(args, 2));
}

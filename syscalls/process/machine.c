/* The sandbox's names and size, and random bytes. */
#include <linux/personality.h>
#include <linux/random.h>
#include <linux/sysinfo.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/host.h"
#include "sentry/limits/machine.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "syscalls/process/handlers.h"

/* After this many, other tasks get their turn. */
#define RANDOM_BYTES_PER_TURN (256 * KIB)

long sys_uname(struct task *task, const struct syscall_args *args)
{
    const struct tasks *tasks = task->kernel->tasks;
    struct utsname names = {
        .sysname = "Linux", .release = KERNEL_RELEASE, .version = KERNEL_VERSION, .machine = "x86_64"
    };

    memcpy(names.nodename, tasks->hostname, UTS_NAME_SIZE);
    memcpy(names.domainname, tasks->domain_name, UTS_NAME_SIZE);
    if ((task->personality & PER_MASK) == PER_LINUX32)
        strncpy(names.machine, "i686", sizeof names.machine);
    if (task->personality & UNAME26)
        strncpy(names.release, "2.6.68-agentsentry", sizeof names.release);
    return copy_to_guest(task, arg_addr(args, 0), &names, sizeof names);
}

static long set_name(struct task *task, const struct syscall_args *args, char name[static UTS_NAME_SIZE])
{
    char given[UTS_NAME_SIZE] = "";

    if (!task_has_capability(task, CAP_SYS_ADMIN))
        return -EPERM;
    if (arg_u32(args, 1) >= UTS_NAME_SIZE)
        return -EINVAL;
    if (copy_from_guest(task, given, arg_addr(args, 0), arg_u32(args, 1)) < 0)
        return -EFAULT;
    memcpy(name, given, sizeof given);
    return 0;
}

long sys_sethostname(struct task *task, const struct syscall_args *args)
{
    return set_name(task, args, task->kernel->tasks->hostname);
}

long sys_setdomainname(struct task *task, const struct syscall_args *args)
{
    return set_name(task, args, task->kernel->tasks->domain_name);
}

long sys_sysinfo(struct task *task, const struct syscall_args *args)
{
    struct machine_memory memory = machine_memory(task->kernel);
    const uint64_t *loads = machine_loads(task->kernel);
    struct sysinfo info;

    memset(&info, 0, sizeof info);
    info.uptime = (machine_uptime() + NS_PER_SECOND - 1) / NS_PER_SECOND;
    for (int i = 0; i < LOAD_AVERAGE_COUNT; i++)
        info.loads[i] = loads[i];
    info.totalram = memory.total;
    info.freeram = memory.available;
    info.procs = (uint16_t)task->kernel->tasks->task_count;
    info.mem_unit = 1;
    return copy_to_guest(task, arg_addr(args, 0), &info, sizeof info);
}

long sys_getrandom(struct task *task, const struct syscall_args *args)
{
    uint32_t flags = arg_u32(args, 2);
    AUTO_IO struct guest_io to = { 0 };
    char bytes[PAGE_BYTES];

    if (flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) || (flags & GRND_RANDOM && flags & GRND_INSECURE))
        return -EINVAL;
    int error = guest_io_init(&to, task, arg_addr(args, 0), MIN(arg_u64(args, 1), GUEST_IO_MAX));
    if (error)
        return error;
    while (guest_io_left(&to) > 0) {
        size_t size = MIN(guest_io_left(&to), sizeof bytes);
        host_random(bytes, size);
        if (guest_io_put(&to, bytes, size) != (long)size)
            return to.done ? (long)to.done : -EFAULT;
        if (to.done % RANDOM_BYTES_PER_TURN == 0) {
            fiber_yield(task->kernel->loop);
            if (signal_pending(task))
                break;
        }
    }
    return (long)to.done;
}

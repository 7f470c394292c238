/* Reading clocks and sleeping on them. The vDSO and the host serve the common clocks; the rest come here. */
#include <sys/time.h>
#include <sys/timex.h>

#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/time/timer.h"
#include "syscalls/time/handlers.h"

/* What a kernel that has never been synchronised shows. */
#define UNSYNCHRONISED_ERROR_US 16000000
#define FREQUENCY_TOLERANCE (500L << 16)
#define TICK_US 10000

long sys_clock_gettime(struct task *task, const struct syscall_args *args)
{
    AUTO_CLOCK struct guest_clock clock;

    if (guest_clock_find(task, arg_int(args, 0), &clock))
        return -EINVAL;
    int64_t now = guest_clock_read(task, &clock);
    return now < 0 ? -EINVAL : copy_duration_to_guest(task, arg_addr(args, 1), now);
}

long sys_clock_getres(struct task *task, const struct syscall_args *args)
{
    AUTO_CLOCK struct guest_clock clock;
    guest_addr to = arg_addr(args, 1);

    if (guest_clock_find(task, arg_int(args, 0), &clock))
        return -EINVAL;
    return to.value ? copy_duration_to_guest(task, to, guest_clock_resolution(&clock)) : 0;
}

long sys_clock_nanosleep(struct task *task, const struct syscall_args *args)
{
    AUTO_CLOCK struct guest_clock clock;
    bool absolute = arg_int(args, 1) & TIMER_ABSTIME;
    guest_addr left_address = arg_addr(args, 3);
    int64_t time, left;

    int error = guest_clock_find(task, arg_int(args, 0), &clock);
    if (!error)
        error = copy_duration_from_guest(task, &time, arg_addr(args, 2));
    if (!error)
        error = guest_clock_check_timers(task, &clock);
    if (error)
        return error;
    if (clock.task == task)
        return -EINVAL; /* its clock would stand still */
    long result = timer_sleep(task, &clock, time, absolute, &left);
    if (result && !absolute && left_address.value && copy_duration_to_guest(task, left_address, left))
        return -EFAULT;
    return result;
}

long sys_gettimeofday(struct task *task, const struct syscall_args *args)
{
    guest_addr time_address = arg_addr(args, 0), zone_address = arg_addr(args, 1);
    struct timeval now = ns_to_timeval(clock_now(CLOCK_REALTIME));

    if (time_address.value && copy_to_guest(task, time_address, &now, sizeof(now)))
        return -EFAULT;
    return zone_address.value ? zero_guest(task, zone_address, sizeof(struct timezone)) : 0;
}

long sys_time(struct task *task, const struct syscall_args *args)
{
    guest_addr to = arg_addr(args, 0);
    time_t now = clock_now(CLOCK_REALTIME_COARSE) / NS_PER_SECOND; /* the vDSO's time() reads this clock too */

    return to.value && copy_to_guest(task, to, &now, sizeof(now)) ? -EFAULT : now;
}

static long read_clock_discipline(struct task *task, guest_addr address)
{
    struct timex state;

    if (copy_from_guest(task, &state, address, sizeof(state)))
        return -EFAULT;
    if (state.modes != 0 && state.modes != ADJ_OFFSET_SS_READ)
        return -EPERM;
    state.offset = state.freq = state.tai = 0;
    state.maxerror = state.esterror = UNSYNCHRONISED_ERROR_US;
    state.status = STA_UNSYNC;
    state.constant = 2;
    state.precision = 1;
    state.tolerance = FREQUENCY_TOLERANCE;
    state.time = ns_to_timeval(clock_now(CLOCK_REALTIME));
    state.tick = TICK_US;
    return copy_to_guest(task, address, &state, sizeof(state)) ? -EFAULT : TIME_ERROR;
}

long sys_adjtimex(struct task *task, const struct syscall_args *args)
{
    return read_clock_discipline(task, arg_addr(args, 0));
}

long sys_clock_adjtime(struct task *task, const struct syscall_args *args)
{
    AUTO_CLOCK struct guest_clock clock;

    if (guest_clock_find(task, arg_int(args, 0), &clock))
        return -EINVAL;
    return arg_int(args, 0) == CLOCK_REALTIME ? read_clock_discipline(task, arg_addr(args, 1)) : -EOPNOTSUPP;
}

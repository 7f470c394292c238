/* Collects the stops and deaths of host threads, and wakes whoever waits for them. */
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/internal.h"

/* One signal can stand for several children, and asking for any child is linear in their number. So with many, the
 * likeliest are asked for by id, and a sweep for the rest is put off until it costs a small share of the time. */
#define MANY_THREADS 64
#define MISSES_AFTER_A_SIGNAL 3
#define CROWD 3 /* so many found by one sweep suggest more, which it would be quadratic to take that way */
#define SWEEP_DELAY_PER_THREAD (3 * NS_PER_US)

static enum stop_kind kind_of_stop(int status)
{
    switch (status >> 16) {
    case 0:
        return WSTOPSIG(status) == (SIGTRAP | 0x80) ? STOP_SYSCALL : STOP_SIGNAL;
    case PTRACE_EVENT_SECCOMP:
        return STOP_SECCOMP;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_CLONE:
        return STOP_CHILD;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    default:
        return STOP_INTERRUPT;
    }
}

/* The leader is reported last, and speaks for a thread that died halfway through an exec. */
static void note_death(struct platform_thread *thread, const struct rusage *usage)
{
    struct host_process *process = thread->process;

    if (process && process->pid == thread->tid) {
        process->gone = true;
        process->usage = *usage;
        if (process->mourner)
            fiber_wake(process->mourner);
        list_for_each_safe(sibling, &process->threads, struct platform_thread, link) {
            if (sibling != thread)
                thread_mark_dead(sibling);
        }
    }
    thread_mark_dead(thread);
}

/* An exec is reported under the leader's id, whichever thread made it. */
static struct platform_thread *who_execed(struct platform_thread *leader)
{
    unsigned long former_tid = 0;

    if (!leader->abandoned || host_ptrace(PTRACE_GETEVENTMSG, leader, 0, (uintptr_t)&former_tid) < 0)
        return leader;
    struct platform_thread *thread = thread_find(leader->platform, (pid_t)former_tid);
    if (!thread || thread == leader)
        return leader;
    thread_take_over_leader(thread, leader);
    return thread;
}

static void note_stop(struct platform_thread *thread, enum stop_kind kind)
{
    if (kind == STOP_EXEC)
        thread = who_execed(thread);
    listener_forget(thread);
    placement_leave(thread);
    list_remove(&thread->expected);
    thread->state = THREAD_STOPPED;
    thread->stop = kind;
    thread->platform->spell.knocks = 0;
    thread->interrupt_sent = false;
    if (thread->waiter)
        fiber_wake(thread->waiter);
    else if (thread->abandoned)
        thread_continue(thread, PTRACE_CONT);
}

/*
 * A stop signal from the host is left to the host, since only it can tell whether a SIGCONT came before or after, and
 * no signal is reported for a thread that we hold. To the sentry the thread is still running, and can be interrupted.
 */
static bool leave_stop_to_host(struct platform_thread *thread, int status)
{
    int signo = WSTOPSIG(status);

    if (signo != SIGSTOP && signo != SIGTSTP && signo != SIGTTIN && signo != SIGTTOU)
        return false;
    if (status >> 16 == PTRACE_EVENT_STOP)
        return !thread->interrupt_sent && host_ptrace(PTRACE_LISTEN, thread, 0, 0) == 0;
    /* The stop for this signal has used up any interrupt. */
    if (thread->interrupt_sent)
        host_ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    host_ptrace(thread->resumed_by ? thread->resumed_by : PTRACE_CONT, thread, 0, SIGSTOP);
    return true;
}

/* The host sums a usage over all the threads of a process, so it is asked for only where the last may have died. */
static bool may_end_a_process(struct platform *platform, pid_t which)
{
    const struct platform_thread *thread = thread_find(platform, which);

    return !thread || !thread->process || thread->process->living == 1;
}

static bool collect(struct platform *platform, pid_t which, int options)
{
    struct rusage usage = { 0 };
    int status;
    pid_t tid = wait4(which, &status, options | __WALL, may_end_a_process(platform, which) ? &usage : NULL);

    if (tid <= 0)
        return false;
    struct platform_thread *thread = thread_born(platform, tid);
    if (thread && !WIFSTOPPED(status))
        note_death(thread, &usage);
    else if (thread && !leave_stop_to_host(thread, status))
        note_stop(thread, kind_of_stop(status));
    return true;
}

static void collect_all(struct platform *platform)
{
    while (collect(platform, -1, WNOHANG))
        continue;
}

/* The latest first, until so many have had nothing to report. */
static void collect_expected(struct platform *platform, size_t misses)
{
    struct list asked = { 0 };
    struct platform_thread *thread;

    while (misses > 0 && (thread = list_last(&platform->expected, struct platform_thread, expected))) {
        list_remove(&thread->expected);
        list_prepend(&asked, &thread->expected);
        misses -= !collect(platform, thread->tid, WNOHANG);
    }
    list_splice(&platform->expected, &asked);
}

static void sweep(struct loop_timer *timer)
{
    struct platform *platform = container_of(timer, struct platform, late_sweep);

    collect_expected(platform, MISSES_AFTER_A_SIGNAL);
    for (int found = 0; found < CROWD; found++) {
        if (!collect(platform, -1, WNOHANG))
            return;
    }
    collect_expected(platform, SIZE_MAX);
    collect_all(platform);
}

static void child_signalled(struct loop_watch *watch, uint32_t events)
{
    struct platform *platform = container_of(watch, struct platform, child_signals);
    struct signalfd_siginfo signal;

    if (read(watch->fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (platform->threads.count < MANY_THREADS) {
        collect_all(platform);
        return;
    }
    collect(platform, (pid_t)signal.ssi_pid, WNOHANG);
    collect_expected(platform, MISSES_AFTER_A_SIGNAL);
    if (!platform->late_sweep.armed)
        loop_timer_set(platform->loop, &platform->late_sweep,
                       deadline_after((int64_t)platform->threads.count * SWEEP_DELAY_PER_THREAD));
}

void reaper_expect(struct platform_thread *thread)
{
    struct platform *platform = thread->platform;

    if (!list_is_linked(&thread->expected))
        list_append(&platform->expected, &thread->expected);
    else if (platform->late_sweep.armed) /* it is new, and its parent's signal may have stood for it too */
        collect(platform, thread->tid, WNOHANG);
}

int reaper_start(struct platform *platform)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int fd = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return -errno;
    platform->late_sweep.expired = sweep;
    platform->child_signals.ready = child_signalled;
    loop_watch_hot(platform->loop, &platform->child_signals, fd);
    return 0;
}

void reaper_wait(struct platform *platform)
{
    bool reported = collect(platform, -1, 0);
    INVARIANT(reported || errno == EINTR);
}

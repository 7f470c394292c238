/* Controlling terminals, their foreground groups, and what happens to a background job that uses one. */
#include <sys/sysmacros.h>

#include "sentry/signal/signal.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/tty/devices.h"
#include "sentry/tty/relay.h"
#include "sentry/tty/state.h"

struct tty *controlling_tty(const struct process *process)
{
    struct tty *tty = process->group && !process->has_dropped_terminal ? process->group->session->tty : NULL;
    return tty && !tty->is_hung_up ? tty : NULL;
}

int tty_device_of(const struct process *process)
{
    const struct tty *tty = controlling_tty(process);
    return tty ? (int)makedev(TTY_SLAVE_MAJOR, tty->index) : 0;
}

int tty_foreground_of(const struct process *process)
{
    const struct tty *tty = controlling_tty(process);
    return tty ? tty->foreground->id : -1;
}

static void leave_session(struct tty *tty)
{
    if (!tty || !tty->session)
        return;
    tty->session->tty = NULL;
    tty->session->is_outer_job = false;
    group_put(TAKE(tty->foreground));
    session_put(TAKE(tty->session));
    tty_put(tty);
}

/* If it is the command on the user's terminal, the run is suspended. */
static void process_stopped(struct tty *tty)
{
    if (tty->relay)
        relay_notice_stop(tty->relay);
}

void tty_make_controlling(struct tty *tty, struct process *leader)
{
    struct session *session = process_session(leader);

    tty_get(tty);
    leave_session(tty);
    leave_session(session->tty);
    session->tty = tty;
    session->tell_tty_of_stop = process_stopped;
    session->is_outer_job = leader->watcher && tty->relay && relay_can_suspend(tty->relay);
    tty->session = session_get(session);
    tty->foreground = group_get(leader->group);
}

void job_control_signal(struct tty *tty, int signo)
{
    if (tty->foreground)
        group_raise(tty->foreground, signo);
}

static void hang_up_foreground(struct tty *tty, bool also_continue)
{
    job_control_signal(tty, SIGHUP);
    if (also_continue)
        job_control_signal(tty, SIGCONT);
    leave_session(tty);
}

void tty_end_session(struct session *session)
{
    if (session->tty)
        hang_up_foreground(session->tty, session->tty->is_hung_up);
}

struct process *job_control_stopped_leader(const struct tty *tty)
{
    struct process *leader =
        tty->session && tty->session->is_outer_job ? process_find(tty->kernel, tty->session->id) : NULL;

    return leader && !leader->is_exiting && leader->signals.stopped ? leader : NULL;
}

static void move_foreground(struct tty *tty, struct process_group *group)
{
    group_get(group);
    group_put(tty->foreground);
    tty->foreground = group;
}

void job_control_resume(struct tty *tty)
{
    const struct process *leader = job_control_stopped_leader(tty);

    job_control_signal(tty, SIGCONT);
    if (leader && leader->group != tty->foreground) {
        move_foreground(tty, leader->group);
        job_control_signal(tty, SIGCONT);
    }
}

void job_control_offer(struct task *task, struct tty *tty)
{
    if (process_leads_session(task->process) && !controlling_tty(task->process) && !tty->session)
        tty_make_controlling(tty, task->process);
}

int job_control_check(struct task *task, struct tty *tty, int signo)
{
    struct process_group *group = task->process->group;

    if (controlling_tty(task->process) != tty || tty->foreground == group)
        return 0;
    if (signal_blocked_or_ignored(task, signo))
        return signo == SIGTTIN ? -EIO : 0;
    if (group_is_orphaned(group))
        return -EIO;
    group_raise(group, signo);
    return -ERESTARTSYS;
}

static long claim(struct task *task, struct tty *tty, bool steal)
{
    if (!process_leads_session(task->process))
        return -EPERM;
    if (controlling_tty(task->process))
        return controlling_tty(task->process) == tty ? 0 : -EPERM;
    if (tty->session && !(steal && task_has_capability(task, CAP_SYS_ADMIN)))
        return -EPERM;
    tty_make_controlling(tty, task->process);
    return 0;
}

static long give_up(struct task *task, struct tty *tty)
{
    if (process_leads_session(task->process))
        hang_up_foreground(tty, true);
    else
        task->process->has_dropped_terminal = true;
    return 0;
}

static long set_foreground(struct task *task, struct tty *tty, guest_addr argument)
{
    int id;

    int result = job_control_check(task, tty, SIGTTOU);
    if (result < 0)
        return result == -EIO ? -ENOTTY : result;
    if (copy_from_guest(task, &id, argument, sizeof(id)) < 0)
        return -EFAULT;
    if (id < 0)
        return -EINVAL;
    if (controlling_tty(task->process) != tty)
        return -ENOTTY;
    struct process_group *group = group_find(task->kernel, id);
    if (!group || list_is_empty(&group->members))
        return process_find(task->kernel, id) ? -EPERM : -ESRCH;
    if (group->session != tty->session)
        return -EPERM;

    move_foreground(tty, group);
    if (tty->relay)
        relay_take(tty->relay);
    return 0;
}

long job_control_ioctl(struct task *task, struct tty *tty, bool is_master, unsigned request, uint64_t argument)
{
    bool is_own = controlling_tty(task->process) == tty;

    switch (request) {
    case TIOCSCTTY:
        return claim(task, tty, (int)argument == 1);
    case TIOCNOTTY:
        return is_own && !is_master ? give_up(task, tty) : -ENOTTY;
    case TIOCSPGRP:
        return set_foreground(task, tty, GUEST_ADDR(argument));
    case TIOCGPGRP:
        if (!is_own && !is_master)
            return -ENOTTY;
        return copy_int_to_guest(task, GUEST_ADDR(argument), tty->foreground ? tty->foreground->id : 0);
    case TIOCGSID:
        return (is_own || is_master) && tty->session ? copy_int_to_guest(task, GUEST_ADDR(argument), tty->session->id)
                                                     : -ENOTTY;
    default:
        return -ENOTTY;
    }
}

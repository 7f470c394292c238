#include "sentry/signal/kill.h"

#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

#define KEPT_INFO_BYTES 48

int signal_info_from_guest(struct task *task, siginfo_t *info, guest_addr from)
{
    *info = signal_info(0, 0);
    return copy_from_guest(task, info, from, KEPT_INFO_BYTES);
}

bool signal_info_is_reserved(const siginfo_t *info)
{
    return info->si_code >= 0 || info->si_code == SI_TKILL;
}

static bool acts_for(uint32_t uid, const struct cred *target)
{
    return uid == target->uid.real || uid == target->uid.saved;
}

/* kill()'s rule. */
static int check_request(const struct task *sender, const struct task *target, int signo)
{
    const struct cred *cred = sender->cred;

    if (signo != 0 && !signal_is_valid(signo))
        return -EINVAL;
    if (sender->process == target->process || acts_for(cred->uid.effective, target->cred) ||
        acts_for(cred->uid.real, target->cred) || cred_has_capability(cred, CAP_KILL))
        return 0;
    return signo == SIGCONT && process_session(sender->process) == process_session(target->process) ? 0 : -EPERM;
}

int signal_kill_process(struct task *sender, struct process *target, const siginfo_t *info)
{
    const struct task *live = process_live_task(target);
    int error = check_request(sender, live ? live : target->leader, info->si_signo);

    return error || info->si_signo == 0 ? error : signal_send_process(target, info);
}

int signal_kill_task(struct task *sender, struct task *target, const siginfo_t *info)
{
    int error = check_request(sender, target, info->si_signo);

    return error || info->si_signo == 0 ? error : signal_send_task(target, info);
}

static int kill_group(struct task *sender, struct process_group *group, const siginfo_t *info)
{
    int result = -ESRCH;

    if (!group)
        return result;
    list_for_each(member, &group->members, struct process, group_link) {
        int error = signal_kill_process(sender, member, info);
        if (result != 0)
            result = error;
    }
    return result;
}

/* As in Linux, being refused by every process is no error. */
static int kill_everyone_else(struct task *sender, const siginfo_t *info)
{
    bool found = false;
    int result = 0;

    list_for_each(process, &sender->kernel->tasks->processes, struct process, kernel_link) {
        if (process->pid == 1 || process == sender->process)
            continue;
        int error = signal_kill_process(sender, process, info);
        found = true;
        if (error != -EPERM)
            result = error;
    }
    return found ? result : -ESRCH;
}

int signal_kill(struct task *sender, int pid, const siginfo_t *info)
{
    if (pid > 0) {
        struct task *target = task_find(sender->kernel, pid);
        return target ? signal_kill_process(sender, target->process, info) : -ESRCH;
    }
    if (pid == -1)
        return kill_everyone_else(sender, info);
    if (pid == INT32_MIN)
        return -ESRCH;
    return kill_group(sender, pid == 0 ? sender->process->group : group_find(sender->kernel, -pid), info);
}

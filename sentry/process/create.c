/* Making tasks and processes, and giving up their ids. */
#include <string.h>

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/process/internal.h"
#include "sentry/seccomp/filter.h"
#include "sentry/signal/signal.h"
#include "sentry/task/account.h"
#include "sentry/task/ids.h"
#include "sentry/task/observe.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

static bool exceeds_user_limit(const struct task *task)
{
    const struct tasks *tasks = task->kernel->tasks;
    uint32_t uid = task->cred->uid.real;
    uint64_t limit = task_rlimit(task, RLIMIT_NPROC);
    uint64_t count = 0;

    if (tasks->task_count < limit || uid == 0 || task_has_capability(task, CAP_SYS_RESOURCE) ||
        task_has_capability(task, CAP_SYS_ADMIN))
        return false;
    list_for_each(process, &tasks->processes, struct process, kernel_link) {
        if (process->leader->cred->uid.real == uid && !process_is_reaper(process))
            count += MAX(process->task_count, 1);
    }
    return count >= limit;
}

static int check_room(struct kernel *kernel, struct task *model)
{
    const struct tasks *tasks = kernel->tasks;

    if (tasks->is_ending || (model && task_must_exit(model)))
        return -EAGAIN;
    if (tasks->task_count >= tasks->task_limit) {
        observe_limit(kernel, model, LIMIT_TASKS);
        return -EAGAIN;
    }
    if (model && exceeds_user_limit(model)) {
        observe_ulimit(model->process, RLIMIT_NPROC);
        return -EAGAIN;
    }
    return 0;
}

static void inherit(struct task *task, const struct task *model)
{
    task->cred = cred_get(model->cred);
    task->no_new_privileges = model->no_new_privileges;
    task->personality = model->personality;
    memcpy(task->comm, model->comm, sizeof task->comm);
}

static int start_afresh(struct task *task)
{
    const struct policy_identity *identity = &task->kernel->policy->identity;

    task->cred = cred_new(identity);
    task->no_new_privileges = identity->no_new_privileges;
    task_set_comm(task, "agentsentry");
    return task->cred ? 0 : -ENOMEM;
}

/* A task with an id, which is not yet one of its process's. */
static int task_create(struct process *process, struct task *model, struct task **result)
{
    struct kernel *kernel = process->kernel;
    int error = check_room(kernel, model);
    if (error)
        return error;
    AUTO_TASK struct task *task = NEW(struct task);
    if (!task)
        return -ENOMEM;

    task->references = 1;
    task->kernel = kernel;
    task->process = process_get(process);
    task->start_ns = clock_now(CLOCK_BOOTTIME);
    task_sched_init(task, model);
    if (model)
        inherit(task, model);
    else if (start_afresh(task) < 0)
        return -ENOMEM;
    task->tid = ids_allocate(kernel->tasks, task);
    if (task->tid < 0)
        return task->tid;
    task->seccomp = seccomp_filter_get(model ? model->seccomp : kernel->tasks->profile);
    kernel->tasks->task_count++;
    kernel->tasks->tasks_created++;
    *result = TAKE(task);
    return 0;
}

static void join_process(struct task *task, const struct task *model, uint64_t clone_flags)
{
    list_append(&task->process->tasks, &task->process_link);
    task->process->task_count++;
    task_signals_init(task, model, clone_flags);
}

int thread_create(struct task *model, uint64_t clone_flags, struct task **task)
{
    int error = task_create(model->process, model, task);
    if (!error)
        join_process(*task, model, clone_flags);
    return error;
}

static int place_process(struct process *process, const struct process *model)
{
    if (!model) {
        rlimits_init(process->rlimits, &process->kernel->policy->limits);
        int result = process_start_session(process);
        return MIN(result, 0);
    }
    memcpy(process->rlimits, model->rlimits, sizeof process->rlimits);
    process->has_dropped_terminal = model->has_dropped_terminal;
    process->huge_pages_disabled = model->huge_pages_disabled;
    process->oom_score_adjustment = model->oom_score_adjustment;
    process_join_group(process, model->group);
    return 0;
}

void process_join_account(struct process *process, struct account *account)
{
    process->account = account_get(account);
    account->process_count++;
}

int process_create(struct kernel *kernel, struct process *parent, struct task *model, uint64_t clone_flags,
                   struct task **leader)
{
    AUTO_PROCESS struct process *process = NEW(struct process);
    if (!process)
        return -ENOMEM;
    process->references = 1;
    process->kernel = kernel;
    process->exit_signal = SIGCHLD;
    process->is_dumpable = !model || model->process->is_dumpable;
    int error = task_create(process, model, &process->leader);
    if (error)
        return error;
    process->pid = process->leader->tid;
    error = process_signals_init(process, model ? model->process : NULL, clone_flags);
    if (!error)
        error = place_process(process, model ? model->process : NULL);
    if (error) {
        process_signals_destroy(process);
        task_release(process->leader);
        return error;
    }

    if (model)
        process_join_account(process, model->process->account);
    process->parent = parent;
    if (parent)
        list_append(&parent->children, &process->sibling_link);
    list_append(&kernel->tasks->processes, &process->kernel_link);
    if (!kernel->tasks->init)
        kernel->tasks->init = process;
    join_process(process->leader, model, clone_flags);
    *leader = process->leader;
    return 0;
}

int task_start(struct task *task, MAY_WAIT void (*body)(void *argument), void *argument)
{
    task->fiber = fiber_start(task->kernel->loop, body, argument);
    if (!task->fiber)
        return -ENOMEM;
    fiber_set_tag(task->fiber, task);
    task->kernel->tasks->fiber_count++;

    return 0;
}

void task_release(struct task *task)
{
    struct tasks *tasks = task->kernel->tasks;

    ptrace_task_released(task);
    ids_set(tasks, task->tid, ID_TASK, NULL);
    seccomp_filter_put(TAKE(task->seccomp));
    tasks->task_count--;
    task->state = TASK_DEAD;
    task_put(task);
}

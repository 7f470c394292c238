#include "sentry/task/task.h"

#include <string.h>

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/task/account.h"

struct task *task_get(struct task *task)
{
    task->references++;
    return task;
}

void task_put(struct task *task)
{
    if (!task || --task->references > 0)
        return;
    cred_put(task->cred);
    process_put(task->process);
    mem_free(task);
}

struct process *process_get(struct process *process)
{
    process->references++;
    return process;
}

void process_put(struct process *process)
{
    if (!process || --process->references > 0)
        return;
    account_put(process->account);
    mem_free(process);
}

bool process_is_reaper(const struct process *process)
{
    return process->pid == 1 && !process->kernel->policy->command_is_init;
}

struct task *process_live_task(const struct process *process)
{
    list_for_each(task, &process->tasks, struct task, process_link) {
        if (task->state == TASK_ALIVE && task->thread)
            return task;
    }
    return NULL;
}

void task_set_comm(struct task *task, const char *name)
{
    size_t length = strnlen(name, TASK_COMM_SIZE - 1);

    memset(task->comm, 0, sizeof task->comm);
    memcpy(task->comm, name, length);
}

#include "sentry/task/exit.h"

#include "sentry/task/table.h"
#include "sentry/task/task.h"

int exit_status_code(int status)
{
    if (WIFEXITED(status))
        return CLD_EXITED;
    return status & EXIT_STATUS_DUMPED ? CLD_DUMPED : CLD_KILLED;
}

int exit_status_value(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
}

void task_begin_exit(struct task *task, int status)
{
    if (task->must_exit)
        return;
    task->must_exit = true;
    task->exit_status = status;
    if (task->fiber)
        task_interrupt(task);
}

void process_begin_exit(struct process *process, int status)
{
    if (process->is_exiting || process_is_reaper(process))
        return;
    process->is_exiting = true;
    process->exit_status = status;
    list_for_each(task, &process->tasks, struct task, process_link) {
        task_begin_exit(task, status);
        if (task->thread)
            platform_doom(task->thread);
    }
}

void kernel_stop_if_empty(struct kernel *kernel)
{
    if (kernel->tasks->is_ending && kernel->tasks->fiber_count == 0)
        kernel_stop(kernel);
}

void kernel_end_all_tasks(struct kernel *kernel)
{
    kernel->tasks->is_ending = true;
    wait_queue_wake(&kernel->tasks->ending, POLLHUP);
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link)
        process_begin_exit(process, SIGKILL);
    kernel_stop_if_empty(kernel);
}

/* A command from outside becomes a process, whose own fiber makes its host thread and loads its program. */
#include "sentry/task/spawn.h"

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/task/exit.h"
#include "sentry/task/internal.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/vfs/fd_table.h"

#define EXIT_CODE_OUR_FAILURE 125

struct start {
    struct task *task;
    int (*run)(struct task *task, void *argument);
    void *argument;
};

static int prepare(const struct start *start)
{
    struct task *task = start->task;

    if (platform_spawn(task->kernel->platform, &task->thread) < 0 || timers_apply_cpu_limit(task->process) < 0)
        return EXIT_CODE_OUR_FAILURE;
    rlimits_apply_on_host(task);
    return start->run(task, start->argument);
}

static void run_command(void *argument)
{
    struct start start = *(struct start *)argument;

    mem_free(argument);
    int code = prepare(&start);
    if (start.task->kernel->tasks->cpu_throttle.is_paused)
        limits_hold(start.task);
    if (code != 0)
        process_begin_exit(start.task->process, exit_code_status(code));
    else
        task_run(start.task);
    task_finish(start.task);
}

static void release_request(const struct spawn_request *request)
{
    cred_put(request->cred);
    fd_table_put(request->fds);
    fs_context_put(request->fs);
}

int process_spawn(struct kernel *kernel, const struct spawn_request *request)
{
    struct process *parent = kernel->policy->command_is_init ? NULL : kernel->tasks->init;
    AUTO_FREE struct start *start = NEW(struct start);
    struct task *task;

    int error = start ? process_create(kernel, parent, NULL, 0, &task) : -ENOMEM;
    if (error) {
        release_request(request);
        return error;
    }
    task->fds = request->fds;
    task->fs = request->fs;
    if (request->cred)
        task_set_cred(task, request->cred);

    *start = (struct start){ task, request->start, request->argument };
    if (task_start(task, run_command, start) < 0) {
        task->process->is_stillborn = true;
        task_finish(task);
        return -ENOMEM;
    }
    start = NULL;
    task->process->watcher = request->watcher;
    return task->tid;
}

/* A command from outside becomes a process, whose own fiber makes its host thread and loads its program. */
#include "sentry/process/spawn.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/limits/limits.h"
#include "sentry/process/internal.h"
#include "sentry/run/run.h"
#include "sentry/task/exit.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "sentry/vfs/fd_table.h"

#define TITLE_MAX_WORDS 63

struct start {
    struct task *task;
    MAY_WAIT int (*run)(struct task *task, int error, void *argument);
    void *argument;
};

static int prepare(const struct start *start)
{
    struct task *task = start->task;
    int error = platform_spawn(task->kernel->platform, &task->thread);

    if (error == 0)
        error = timers_apply_cpu_limit(task->process);
    if (error == 0) {
        rlimits_start_on_host(task);
        limits_offer_to_host(task);
    }
    return start->run(task, error, start->argument);
}

static void run_command(void *argument)
{
    struct start start = *(struct start *)argument;

    mem_free(argument);
    int code = prepare(&start);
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
    process_join_account(task->process, request->account);
    task->fds = request->fds;
    task->fs = request->fs;
    if (request->cred)
        task_set_cred(task, request->cred);

    *start = (struct start){ .task = task, .run = request->start, .argument = request->argument };
    if (task_start(task, run_command, start) < 0) {
        task_discard(task);
        return -ENOMEM;
    }
    start = NULL;
    task->process->watcher = request->watcher;
    return task->tid;
}

void task_title_on_host(struct task *task, const char *const *arguments)
{
    struct {
        uint64_t pointers[TITLE_MAX_WORDS + 1];
        char text[PAGE_BYTES - (TITLE_MAX_WORDS + 1) * sizeof(uint64_t)];
    } page = { 0 };
    uint64_t address = ALIGN_DOWN(platform_image(task->thread)->stub_stack.value - sizeof page, sizeof(uint64_t));
    size_t used = 0;

    for (size_t i = 0; i < TITLE_MAX_WORDS && arguments[i] && used < sizeof page.text; i++) {
        size_t length = strnlen(arguments[i], sizeof page.text - used - 1);
        page.pointers[i] = address + sizeof page.pointers + used;
        memcpy(page.text + used, arguments[i], length);
        used += length + 1;
    }
    int ignored = copy_to_guest(task, GUEST_ADDR(address), &page, sizeof page)
                      ?: platform_exec(task->thread, GUEST_ADDR(address));
    (void)ignored;
}

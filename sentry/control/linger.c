#include "sentry/control/linger.h"

#include <unistd.h>

#include "gofer/protocol/launcher.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/fs/stream/host_stream.h"
#include "sentry/ipc/pipe.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* A filter that gets nowhere for so long is taken for a daemon. */
#define PATIENCE (2 * NS_PER_SECOND)
#define CHECK_INTERVAL (5 * NS_PER_MS)

struct survey {
    size_t work;               /* unread bytes, and one for each busy filter */
    bool has_ended_pipe;       /* so the work is finite */
    bool is_held_up;           /* by whoever reads the output, outside */
    const struct task *behind; /* a filter with unread input */
};

static bool has_stalled_output(struct task *task)
{
    struct file *output = fd_table_peek(task->fds, STDOUT_FILENO);

    if (!output || !file_is_writable(output) ||
        !(file_is_host_stream(output) || S_ISCHR(output->inode->attributes.mode)))
        return false;
    return !(file_ready(task, output) & (POLLOUT | POLLERR | POLLHUP));
}

/* Other pipes than standard input are mostly for signalling. But a child that has just been forked has yet to move its.
 */
static bool is_busy_with(const struct task *task, int fd, struct pipe_backlog backlog)
{
    if (fd == STDIN_FILENO || !task->process->has_execed)
        return backlog.has_news || backlog.has_ended;
    return backlog.has_news && backlog.has_ended;
}

static void survey_task(struct survey *survey, struct task *task)
{
    for (int fd = -1; task->fds && (fd = fd_table_next(task->fds, fd + 1)) >= 0;) {
        const struct file *input = fd_table_peek(task->fds, fd);

        if (!file_is_pipe(input) || file_is_writable(input))
            continue;
        struct pipe_backlog backlog = pipe_backlog(input);
        if (!is_busy_with(task, fd, backlog))
            continue;
        survey->work += 1 + backlog.unread;
        survey->has_ended_pipe |= backlog.has_ended;
        survey->is_held_up |= has_stalled_output(task);
        if (backlog.unread && fd == STDIN_FILENO)
            survey->behind = task;
    }
}

static struct survey survey_session(const struct session *session)
{
    struct survey survey = { 0 };

    list_for_each(process, &session->kernel->tasks->processes, struct process, kernel_link)
        if (!process->is_exiting && process->task_count && process_session(process) == session)
            survey_task(&survey, list_first(&process->tasks, struct task, process_link));
    return survey;
}

static void report_cut_off(const struct lingering *linger, const struct task *task)
{
    uint8_t storage[16 + TASK_COMM_SIZE];
    struct wire_writer notice = wire_writer_on(storage, sizeof(storage));

    write_u32(&notice, SENTRY_CUT_OFF);
    write_u32(&notice, linger->command);
    write_string(&notice, task->comm);
    launcher_notify(task->kernel, &notice);
}

/* Only a new low counts as progress, so a pipeline that never ends cannot keep the command from ending. */
static void check(struct loop_timer *timer)
{
    struct lingering *linger = container_of(timer, struct lingering, timer);
    struct survey survey = survey_session(linger->session);

    if (survey.work < linger->least_work || (survey.is_held_up && survey.has_ended_pipe))
        linger->deadline = deadline_after(PATIENCE);
    linger->least_work = MIN(linger->least_work, survey.work);
    if (survey.work && monotonic_now() < linger->deadline) {
        loop_timer_set(linger->session->kernel->loop, timer, deadline_after(CHECK_INTERVAL));
        return;
    }
    if (survey.behind)
        report_cut_off(linger, survey.behind);
    linger_end(linger);
}

void linger_begin(struct lingering *linger)
{
    linger->timer.expired = check;
    linger->least_work = SIZE_MAX;
    check(&linger->timer);
}

void linger_end(struct lingering *linger)
{
    loop_timer_cancel(linger->session->kernel->loop, &linger->timer);
    linger->ended(linger);
}

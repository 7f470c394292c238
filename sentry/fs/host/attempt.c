#include "sentry/fs/host/attempt.h"

#include <sys/syscall.h>

#include "sentry/core/kernel.h"
#include "sentry/task/task.h"

/* After this many, a call blocks instead. A path takes a few for each name, and a listing one for each part. */
#define RESTARTS_MAX 1000

/* Calls that, up to attempt_commit(), can fail and be made again with no trace. */
static const uint8_t allowed[] = {
    [SYS_open] = ATTEMPT_ASKS,
    [SYS_openat] = ATTEMPT_ASKS,
    [SYS_openat2] = ATTEMPT_ASKS,
    [SYS_creat] = ATTEMPT_ASKS,
    [SYS_stat] = ATTEMPT_ASKS,
    [SYS_lstat] = ATTEMPT_ASKS,
    [SYS_fstat] = ATTEMPT_ASKS,
    [SYS_newfstatat] = ATTEMPT_ASKS,
    [SYS_statx] = ATTEMPT_ASKS,
    [SYS_statfs] = ATTEMPT_ASKS,
    [SYS_fstatfs] = ATTEMPT_ASKS,
    [SYS_access] = ATTEMPT_ASKS,
    [SYS_faccessat] = ATTEMPT_ASKS,
    [SYS_faccessat2] = ATTEMPT_ASKS,
    [SYS_readlink] = ATTEMPT_ASKS,
    [SYS_readlinkat] = ATTEMPT_ASKS,
    [SYS_getdents] = ATTEMPT_ASKS,
    [SYS_getdents64] = ATTEMPT_ASKS,
    [SYS_chdir] = ATTEMPT_ASKS,
    [SYS_fchdir] = ATTEMPT_ASKS,
    [SYS_getxattr] = ATTEMPT_ASKS,
    [SYS_lgetxattr] = ATTEMPT_ASKS,
    [SYS_fgetxattr] = ATTEMPT_ASKS,
    [SYS_listxattr] = ATTEMPT_ASKS,
    [SYS_llistxattr] = ATTEMPT_ASKS,
    [SYS_flistxattr] = ATTEMPT_ASKS,
    [SYS_mkdir] = ATTEMPT_ASKS,
    [SYS_mkdirat] = ATTEMPT_ASKS,
    [SYS_mknod] = ATTEMPT_ASKS,
    [SYS_mknodat] = ATTEMPT_ASKS,
    [SYS_rmdir] = ATTEMPT_ASKS,
    [SYS_unlink] = ATTEMPT_ASKS,
    [SYS_unlinkat] = ATTEMPT_ASKS,
    [SYS_rename] = ATTEMPT_ASKS,
    [SYS_renameat] = ATTEMPT_ASKS,
    [SYS_renameat2] = ATTEMPT_ASKS,
    [SYS_link] = ATTEMPT_ASKS,
    [SYS_linkat] = ATTEMPT_ASKS,
    [SYS_symlink] = ATTEMPT_ASKS,
    [SYS_symlinkat] = ATTEMPT_ASKS,
    [SYS_chmod] = ATTEMPT_ASKS,
    [SYS_fchmodat] = ATTEMPT_ASKS,
    [SYS_chown] = ATTEMPT_ASKS,
    [SYS_lchown] = ATTEMPT_ASKS,
    [SYS_fchownat] = ATTEMPT_ASKS,
    [SYS_utimensat] = ATTEMPT_ASKS,
    [SYS_execve] = ATTEMPT_ASKS | ATTEMPT_READS,
    [SYS_execveat] = ATTEMPT_ASKS | ATTEMPT_READS,
    [SYS_truncate] = ATTEMPT_ASKS | ATTEMPT_COPIES,
    [SYS_read] = ATTEMPT_READS,
    [SYS_readv] = ATTEMPT_READS,
    [SYS_pread64] = ATTEMPT_READS,
    [SYS_preadv] = ATTEMPT_READS,
    [SYS_preadv2] = ATTEMPT_READS,
    [SYS_sendfile] = ATTEMPT_READS,
    [SYS_splice] = ATTEMPT_READS,
    [SYS_copy_file_range] = ATTEMPT_READS,
    [SYS_write] = ATTEMPT_COPIES,
    [SYS_writev] = ATTEMPT_COPIES,
    [SYS_pwrite64] = ATTEMPT_COPIES,
    [SYS_pwritev] = ATTEMPT_COPIES,
    [SYS_pwritev2] = ATTEMPT_COPIES,
    [SYS_ftruncate] = ATTEMPT_COPIES,
    [SYS_fallocate] = ATTEMPT_COPIES,
};

static struct attempt *current(const struct kernel *kernel)
{
    return kernel->attempt && kernel->attempt->fiber == fiber_current(kernel->loop) ? kernel->attempt : NULL;
}

long attempt_call(struct task *task, long number, const struct syscall_row *row, const struct syscall_args *args)
{
    struct kernel *kernel = task->kernel;

    if ((size_t)number >= ARRAY_SIZE(allowed) || !allowed[number])
        return row->handler(task, args);
    struct attempt attempt = { .fiber = task->fiber };
    long result;
    do {
        attempt.allows = attempt.restarts++ < RESTARTS_MAX ? allowed[number] : 0;
        attempt.wait = NULL;
        kernel->attempt = &attempt;
        result = row->handler(task, args);
        if (kernel->attempt == &attempt)
            kernel->attempt = NULL;
    } while (result < 0 && attempt.wait && (result = attempt.wait(task, attempt.subject)) == 0);

    list_for_each_safe(gain, &attempt.gains, struct attempt_gain, in_attempt) {
        list_remove(&gain->in_attempt);
        gain->release(gain);
    }
    return result;
}

struct attempt *attempt_allowing(const struct kernel *kernel, unsigned what)
{
    struct attempt *attempt = current(kernel);

    return attempt && (attempt->allows & what) ? attempt : NULL;
}

int attempt_defer(struct attempt *attempt, struct attempt_gain *gain,
                  MAY_WAIT int (*wait)(struct task *task, void *subject), void *subject)
{
    if (gain)
        list_append(&attempt->gains, &gain->in_attempt);
    attempt->began_at = attempt->began_at ?: monotonic_now();
    attempt->wait = wait;
    attempt->subject = subject;
    return -ERESTARTNOINTR;
}

void attempt_go_on(const struct kernel *kernel)
{
    struct attempt *attempt = current(kernel);

    if (attempt)
        attempt->wait = NULL;
}

void attempt_commit(const struct kernel *kernel)
{
    struct attempt *attempt = current(kernel);

    if (attempt && (attempt->allows & ATTEMPT_ASKS)) {
        attempt->allows &= ATTEMPT_COPIES;
        attempt->wait = NULL;
    }
}

int64_t attempt_now(const struct kernel *kernel)
{
    const struct attempt *attempt = kernel->attempt && kernel->attempt->began_at ? current(kernel) : NULL;

    return attempt ? attempt->began_at : monotonic_now();
}

static void job_finished(struct offload_job *finished)
{
    struct attempt_job *job = container_of(finished, struct attempt_job, job);

    job->is_running = false;
    if (job->task)
        task_wake(job->task);
    else
        job->destroy(job);
}

int attempt_job_run(struct task *task, struct attempt_job *job)
{
    job->task = task;
    job->job.finished = job_finished;
    if (!(job->is_running = offload_start(task->kernel->offload, &job->job)))
        job->job.result = job->job.work(&job->job);
    while (job->is_running) {
        if (task_wait_as(task, WAIT_KILLABLE, NULL, 0, NO_DEADLINE) < 0)
            return -EINTR;
    }
    return 0;
}

void attempt_job_release(struct attempt_job *job)
{
    job->task = NULL;
    if (!job->is_running)
        job->destroy(job);
}

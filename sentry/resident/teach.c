/* What the atlas learns from a call that the resident might have answered. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sentry/core/syscall.h"
#include "sentry/resident/state.h"
#include "sentry/vfs/fd_table.h"

static bool opens_to_read(const struct platform_trap *call)
{
    return !(call->args[call->number == SYS_open ? 1 : 2] & (O_ACCMODE | O_CREAT | O_TRUNC));
}

static bool is_open(const struct platform_trap *call)
{
    return call->number == SYS_open || call->number == SYS_openat;
}

static bool may_make_child(long number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

static struct atlas_record *publish_descriptor(struct task *task, int fd, enum file_use use)
{
    struct file *file = fd_table_peek(task->fds, fd);

    return file && fd < DESK_FILES ? atlas_publish_file(task, file, use) : NULL;
}

static bool is_read(const struct platform_trap *call)
{
    return call->number == SYS_read || call->number == SYS_readv || call->number == SYS_pread64;
}

static bool is_write(const struct platform_trap *call)
{
    return call->number == SYS_write || call->number == SYS_writev || call->number == SYS_pwrite64;
}

static bool is_on_a_socket(struct task *task, const struct platform_trap *call)
{
    int fd = is_read(call) || is_write(call) ? (int)call->args[0]
             : call->number == SYS_epoll_ctl ? (int)call->args[2]
                                             : -1;
    const struct file *file = fd_table_peek(task->fds, fd);

    return file && S_ISSOCK(file->inode->attributes.mode);
}

void resident_before_call(struct task *task, const struct platform_trap *call)
{
    const struct syscall_table *table = task->kernel->syscalls;
    bool is_answerable = (size_t)call->number < table->count && table->rows[call->number].resident == RESIDENT_ANSWERS;
    unsigned *streak = &task->process->resident.calls_for_sentry;

    *streak = is_answerable && call->number != SYS_poll && !is_on_a_socket(task, call) ? 0 : *streak + 1;
    task->teaches = is_answerable && (!is_open(call) || opens_to_read(call)) ? resident_atlas(task) : NULL;
    if (may_make_child(call->number) && task->process->task_count == 1)
        lend_for_children(task);

    if (task->teaches && call->number == SYS_mmap && (call->args[3] & (MAP_TYPE | MAP_ANONYMOUS)) == MAP_PRIVATE) {
        struct atlas_record *record = publish_descriptor(task, (int)call->args[4], USE_READ);
        if (record)
            lend_file(task, fd_table_peek(task->fds, (int)call->args[4]), record, true);
    }
}

static void learn_from_read(struct task *task, const struct platform_trap *call)
{
    int fd = (int)call->args[0];
    struct file *file = fd_table_peek(task->fds, fd);
    struct atlas_record *record = file && file->ops->is_at_rest ? publish_descriptor(task, fd, USE_READ) : NULL;

    if (record && !atlas_has_content(record))
        lend_file(task, file, record, false);
}

static void learn(struct task *task, const struct platform_trap *call, long result)
{
    if (is_open(call) && result >= 0)
        publish_descriptor(task, (int)result,
                           call->args[call->number == SYS_open ? 1 : 2] & O_PATH ? USE_DESCRIBE : USE_OPEN);
    else if (is_read(call))
        learn_from_read(task, call);
    else if (call->number == SYS_getdents64 && result > 0)
        publish_descriptor(task, (int)call->args[0], USE_READ);
    else if (call->number == SYS_getcwd)
        atlas_publish(task, &task->fs->cwd);
    else if (call->number == SYS_fstat || call->number == SYS_newfstatat || call->number == SYS_statx ||
             call->number == SYS_lseek)
        publish_descriptor(task, (int)call->args[0], USE_DESCRIBE);
    atlas_publish_ahead(task);
}

/* Whoever gets a pipe is likely to ask what it is. */
static void publish_pipes(struct task *task)
{
    for (int fd = fd_table_next(task->fds, 0); fd >= 0 && fd < DESK_FILES; fd = fd_table_next(task->fds, fd + 1)) {
        const struct file *file = fd_table_peek(task->fds, fd);
        if (!file->path.mount && S_ISFIFO(file->inode->attributes.mode))
            publish_descriptor(task, fd, USE_DESCRIBE);
    }
}

void resident_after_call(struct task *task, const struct platform_trap *call, long result)
{
    struct resident *resident = &task->process->resident;

    if (is_write(call) && result > 0) {
        task->written_fd = (int)call->args[0] + 1;
        task->written_size = result;
    }

    if (call->number == SYS_read && result > 0 && fd_table_peek(task->fds, (int)call->args[0]) &&
        fd_table_peek(task->fds, (int)call->args[0])->ops->peek_input) {
        resident->input.fd = (int)call->args[0] + 1;
        resident->input.wanted = MIN(call->args[2], UINT32_MAX);
    }
    if (task->teaches && !task_must_exit(task))
        learn(task, call, result);
    if ((call->number == SYS_pipe || call->number == SYS_pipe2) && (task->teaches = resident_atlas(task)))
        publish_pipes(task);
    task->teaches = NULL;
}

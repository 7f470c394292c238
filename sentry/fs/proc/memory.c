/* The files of /proc/PID that read a task's memory: cmdline, environ, auxv and mem. */
#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/launcher.h"
#include "sentry/fs/proc/internal.h"
#include "sentry/mm/mm.h"

/* More than exec allows. PR_SET_MM can name any range. */
#define MAX_RANGE_BYTES (8 * MIB)
#define MEMORY_CHUNK (64 * KIB)

/* Appends as much of a range as is mapped. */
static void append_range(struct buffer *text, struct task *task, uint64_t start, uint64_t end)
{
    size_t size = end > start ? MIN(end - start, MAX_RANGE_BYTES) : 0;
    struct iovec local = { size > 0 ? buffer_extend(text, size) : NULL, size }, remote = { (void *)start, size };

    if (!local.iov_base)
        return;
    long count = platform_read(task->thread, &local, 1, &remote, 1);
    buffer_truncate(text, text->size - size + MAX(count, 0));
}

int proc_show_arguments(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct task *task = proc_live_subject(node);
    const struct task *subject = proc_subject(node);

    if (!subject)
        return -ESRCH;
    if (process_is_reaper(subject->process))
        buffer_append(text, subject->comm, strlen(subject->comm) + 1);
    if (!task || !task->mm)
        return 0;

    const struct mm_layout *layout = &task->mm->layout;
    append_range(text, task, layout->arguments_start, layout->arguments_end);
    if (text->size == 0 || text->data[text->size - 1] == '\0')
        return 0;
    /* A program has written a title over its arguments. That may run on into the environment. */
    if (layout->environment_start == layout->arguments_end)
        append_range(text, task, layout->environment_start, layout->environment_end);
    buffer_truncate(text, MIN(strlen(text->data) + 1, text->size));
    return 0;
}

int proc_show_environment(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    struct task *task = proc_live_subject(node);

    int error = proc_check_guard(viewer, node);
    if (!error && task && task->mm)
        append_range(text, task, task->mm->layout.environment_start, task->mm->layout.environment_end);
    return error;
}

int proc_show_auxv(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_live_subject(node);

    int error = proc_check_guard(viewer, node);
    if (!error && task && task->mm)
        buffer_append(text, task->mm->auxv, task->mm->auxv_words * sizeof(task->mm->auxv[0]));
    return error;
}

/*
 * An open /proc/PID/mem. Only the host's own file writes through a page's protection, which is how a debugger sets a
 * breakpoint. That one is bound to the address space too, so it never reaches a program that the task starts later.
 */
struct memory_window {
    struct file file;
    int host_fd; /* -1 if the task had no memory */
};

static long transfer(struct file *file, bool writes, struct guest_io *io, int64_t address)
{
    int host_fd = container_of(file, struct memory_window, file)->host_fd;
    size_t size = MIN(guest_io_left(io), MEMORY_CHUNK);

    if (host_fd < 0)
        return 0;
    AUTO_FREE char *chunk = mem_alloc_raw(size);
    struct iovec bounce = { chunk, size };
    if (!chunk)
        return -ENOMEM;
    return writes ? guest_io_pwrite(io, host_fd, address, false, bounce) : guest_io_pread(io, host_fd, address, bounce);
}

static long memory_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    return transfer(file, false, to, offset);
}

static long memory_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    return transfer(file, true, from, offset);
}

static void memory_close(struct file *file)
{
    close_variable(&container_of(file, struct memory_window, file)->host_fd);
}

static const struct file_ops memory_ops = {
    .read = memory_read,
    .write = memory_write,
    .seekable = true,
    .destroy = memory_close,
};

int proc_open_memory(struct task *viewer, struct inode *inode, int flags, struct file **result)
{
    const struct task *task = proc_live_subject(synthetic_node_of(inode));

    AUTO_CLOSE int host_fd =
        task ? host_open_guest_file(task->kernel, platform_host_tid(task->thread), GUEST_PROC_MEM) : -1;
    if (task && host_fd < 0)
        return host_fd;
    struct memory_window *window = NEW(struct memory_window);
    if (!window)
        return -ENOMEM;
    window->host_fd = take_fd(&host_fd);
    file_init(&window->file, &memory_ops, inode, flags);
    if (task && task->mm && file_is_writable(&window->file))
        task->mm->is_open_to_edits = true;
    *result = &window->file;
    return 0;
}

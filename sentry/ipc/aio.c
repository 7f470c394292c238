#include "sentry/ipc/aio.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "sentry/ipc/ipc.h"
#include "sentry/poll/eventfd.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

/* Linux gives a context at least a page of events, and programs have come to rely on the slack. */
#define LEAST_CAPACITY 127

struct aio_context {
    struct hash_node by_process;
    struct process *process; /* NULL once destroyed */
    struct kernel *kernel;
    unsigned references;
    uint64_t id;
    uint32_t asked_events;
    size_t request_count;
    struct list pending, finished;
    struct wait_queue queue;
};

struct request {
    struct list link;
    struct aio_context *context;
    struct io_event event;
    struct file *counter; /* the eventfd of IOCB_FLAG_RESFD, or NULL */

    /* A pending poll. It is looked at from a timer, since a queue that is being woken must be left alone. */
    struct file *file;
    struct waiter waiter;
    struct loop_timer check;
};

static void release_poll(struct request *request)
{
    wait_queue_remove(&request->waiter);
    loop_timer_cancel(request->context->kernel->loop, &request->check);
    file_put(TAKE(request->file));
}

static void request_free(struct request *request)
{
    release_poll(request);
    list_remove(&request->link);
    file_put(request->counter);
    request->context->request_count--;
    mem_free(request);
}

static void finish(struct request *request, long result)
{
    struct aio_context *context = request->context;

    release_poll(request);
    request->event.res = result <= -ERESTARTSYS ? -EINTR : result;
    list_move_to_end(&context->finished, &request->link);
    if (request->counter)
        eventfd_signal(request->counter);
    wait_queue_wake(&context->queue, POLLIN);
}

static void drop_requests(struct aio_context *context)
{
    list_splice(&context->finished, &context->pending);
    list_for_each_safe(request, &context->finished, struct request, link)
        request_free(request);
}

void aio_put_at_exit(struct aio_context **context)
{
    if (!*context || --(*context)->references > 0)
        return;
    drop_requests(*context);
    mem_free(*context);
}

static void retire(struct aio_context *context)
{
    struct ipc *ipc = context->kernel->ipc;

    hash_remove(&ipc->aio_contexts, &context->by_process);
    ipc->aio_event_count -= context->asked_events;
    context->process = NULL;
    wait_queue_wake(&context->queue, WAIT_ANY);
    aio_put_at_exit(&context);
}

/* An `id` of 0 finds any. */
static struct aio_context *find(const struct process *process, uint64_t id)
{
    hash_for_each_match(context, &process->kernel->ipc->aio_contexts, hash_integer((uintptr_t)process),
                        struct aio_context, by_process)
        if (context->process == process && (id == 0 || context->id == id))
            return context;
    return NULL;
}

struct aio_context *aio_find(const struct task *task, uint64_t id)
{
    struct aio_context *context = id ? find(task->process, id) : NULL;

    if (context)
        context->references++;
    return context;
}

void aio_forget_process(struct process *process)
{
    for (struct aio_context *context; (context = find(process, 0));)
        retire(context);
}

int aio_create(struct task *task, uint32_t events, uint64_t *id)
{
    const uint64_t mapping[6] = { 0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1 };
    struct ipc *ipc = task->kernel->ipc;

    if (ipc->aio_event_count + events > AIO_EVENTS_MAX)
        return -EAGAIN;
    AUTO_FREE struct aio_context *context = NEW(struct aio_context);
    long page = context ? platform_call(task->thread, SYS_mmap, mapping) : -ENOMEM;
    if (page < 0)
        return (int)page;

    *context = (struct aio_context){
        .process = task->process, .kernel = task->kernel, .references = 1, .id = page, .asked_events = events
    };
    ipc->aio_event_count += events;
    hash_insert(&ipc->aio_contexts, &TAKE(context)->by_process, hash_integer((uintptr_t)task->process));
    *id = page;
    return 0;
}

int aio_destroy(struct task *task, uint64_t id)
{
    struct aio_context *context = id ? find(task->process, id) : NULL;

    if (!context)
        return -EINVAL;
    retire(context);
    return (int)platform_call(task->thread, SYS_munmap, (uint64_t[6]){ id, PAGE_BYTES });
}

static void check_poll(struct loop_timer *timer)
{
    struct request *request = container_of(timer, struct request, check);
    struct task *task = request->context->process ? process_live_task(request->context->process) : NULL;
    unsigned ready = task ? file_ready(task, request->file) & request->waiter.events : 0;

    if (ready)
        finish(request, ready);
}

static void on_wake(struct waiter *waiter, uint32_t events)
{
    struct request *request = container_of(waiter, struct request, waiter);
    loop_timer_set(request->context->kernel->loop, &request->check, 0);
}

static int start_poll(struct task *task, struct request *request, struct file *file, const struct iocb *control)
{
    if (control->aio_buf > UINT16_MAX || control->aio_offset || control->aio_nbytes || control->aio_rw_flags)
        return -EINVAL;
    struct wait_queue *queue = file_queue(file);
    if (!queue)
        return -EINVAL;
    request->file = file_get(file);
    request->waiter = (struct waiter){ .events = control->aio_buf | POLLERR | POLLHUP, .wake = on_wake };
    request->check.expired = check_poll;
    wait_queue_add(queue, &request->waiter);
    list_append(&request->context->pending, &request->link);
    check_poll(&request->check);
    return 0;
}

static int transfer(struct task *task, struct request *request, struct file *file, const struct iocb *control)
{
    int operation = control->aio_lio_opcode;
    bool writes = operation == IOCB_CMD_PWRITE || operation == IOCB_CMD_PWRITEV;
    AUTO_IO struct guest_io io = { 0 };

    if (!(writes ? file_is_writable(file) : file_is_readable(file)))
        return -EBADF;
    if (control->aio_offset < 0 || !file_can_move(file, writes ? POLLOUT : POLLIN))
        return -EINVAL;
    long result = operation == IOCB_CMD_PREAD || operation == IOCB_CMD_PWRITE
                      ? guest_io_init(&io, task, GUEST_ADDR(control->aio_buf), control->aio_nbytes)
                      : guest_io_init_vector(&io, task, GUEST_ADDR(control->aio_buf), control->aio_nbytes);
    if (result < 0)
        return (int)result;
    int64_t offset = file->ops->seekable ? control->aio_offset : FILE_POSITION;
    result = (writes ? file_write : file_read)(task, file, &io, offset, control->aio_rw_flags);
    if (result == -EOPNOTSUPP)
        return -EOPNOTSUPP;
    finish(request, result);
    return 0;
}

static int start(struct task *task, struct request *request, struct file *file, const struct iocb *control)
{
    if (control->aio_flags & IOCB_FLAG_RESFD) {
        request->counter = fd_table_get(task->fds, (int)control->aio_resfd);
        if (!request->counter || !file_is_eventfd(request->counter))
            return request->counter ? -EINVAL : -EBADF;
    }
    switch (control->aio_lio_opcode) {
    case IOCB_CMD_PREAD:
    case IOCB_CMD_PWRITE:
    case IOCB_CMD_PREADV:
    case IOCB_CMD_PWRITEV:
        return transfer(task, request, file, control);
    case IOCB_CMD_FSYNC:
    case IOCB_CMD_FDSYNC:
        if (control->aio_buf || control->aio_offset || control->aio_nbytes || control->aio_rw_flags ||
            !(inode_is_regular(file->inode) || inode_is_directory(file->inode)))
            return -EINVAL;
        finish(request, file_sync(task, file, control->aio_lio_opcode == IOCB_CMD_FDSYNC));
        return 0;
    case IOCB_CMD_POLL:
        return start_poll(task, request, file, control);
    default:
        return -EINVAL;
    }
}

int aio_submit(struct task *task, struct aio_context *context, guest_addr address)
{
    struct iocb control;

    if (copy_from_guest(task, &control, address, sizeof(control)) < 0)
        return -EFAULT;
    if (control.aio_reserved2 || (int64_t)control.aio_nbytes < 0)
        return -EINVAL;
    if (context->request_count >= MAX(2 * context->asked_events, LEAST_CAPACITY))
        return -EAGAIN;
    AUTO_FILE struct file *file = fd_table_get(task->fds, (int)control.aio_fildes);
    if (!file)
        return -EBADF;
    if (control.aio_key &&
        zero_guest(task, guest_add(address, offsetof(struct iocb, aio_key)), sizeof(control.aio_key)) < 0)
        return -EFAULT;
    struct request *request = NEW(struct request);
    if (!request)
        return -EAGAIN;

    request->context = context;
    request->event = (struct io_event){ .data = control.aio_data, .obj = address.value };
    context->request_count++;
    int result = start(task, request, file, &control);
    if (result < 0)
        request_free(request);
    return result;
}

int aio_cancel(struct aio_context *context, guest_addr address)
{
    list_for_each(request, &context->pending, struct request, link) {
        if (request->event.obj == address.value) {
            finish(request, 0);
            return -EINPROGRESS;
        }
    }
    return -EINVAL;
}

long aio_collect(struct task *task, struct aio_context *context, long least, long most, guest_addr to, int64_t deadline)
{
    long count = 0;
    int result = 0;

    while (result == 0 && count < most) {
        struct request *request = list_first(&context->finished, struct request, link);
        if (!context->process) {
            result = -EINVAL;
        } else if (request) {
            result = copy_to_guest(task, guest_add(to, count * sizeof(request->event)), &request->event,
                                   sizeof(request->event));
            count += result == 0;
            if (result == 0)
                request_free(request);
        } else {
            result = count < least ? task_wait(task, &context->queue, POLLIN, deadline) : -ETIMEDOUT;
        }
    }
    if (count || result == -ETIMEDOUT)
        return count;
    return result == -ERESTARTSYS ? -EINTR : result;
}

/* A queue is an inode, which its name and each of its open files keep alive. */
#include "sentry/ipc/posix_queue.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/ipc/ipc.h"
#include "sentry/net/netlink/netlink.h"
#include "sentry/signal/signal.h"
#include "sentry/task/task.h"
#include "sentry/vfs/vfs.h"

/* fs.mqueue, and what CAP_SYS_RESOURCE raises it to. */
#define QUEUES_MAX 256
#define MESSAGES_MAX 10
#define MESSAGE_BYTES_MAX 8192
#define PRIVILEGED_QUEUES_MAX 4096
#define PRIVILEGED_MESSAGES_MAX 65536
#define PRIVILEGED_MESSAGE_BYTES_MAX (16 * MIB)

/* The last byte of a cookie. */
enum {
    COOKIE_WOKEN = 1,
    COOKIE_WITHDRAWN = 2
};

struct queued_message {
    struct list in_queue;
    uint32_t priority;
    size_t size;
    char text[];
};

struct queue {
    struct inode inode;
    struct list in_names;
    char label[NAME_MAX + 2]; /* a slash and the name */
    struct list messages;     /* the highest priority first */
    size_t count, most_messages, message_size, bytes;
    unsigned waiting_receivers;
    struct wait_queue waiters;

    struct process *listener;         /* a reference, or NULL */
    const struct file *listener_file; /* closing it withdraws the notice */
    struct posix_queue_notice notice; /* holds a reference to its socket */
};

static struct queue *queue_of(const struct inode *inode)
{
    return container_of(inode, struct queue, inode);
}

static void end_notice(struct queue *queue, uint8_t reason)
{
    struct posix_queue_notice notice = queue->notice;

    process_put(TAKE(queue->listener));
    queue->listener_file = NULL;
    queue->notice = (struct posix_queue_notice){ 0 };
    if (!notice.socket)
        return;
    notice.cookie[POSIX_QUEUE_COOKIE_BYTES - 1] = reason;
    netlink_deliver(notice.socket, notice.cookie, sizeof(notice.cookie));
    file_put(notice.socket);
}

static void give_notice(struct task *sender, struct queue *queue)
{
    if (queue->notice.how == SIGEV_SIGNAL && queue->notice.signo) {
        siginfo_t info = signal_info_from(sender, queue->notice.signo, SI_MESGQ);
        info.si_value = queue->notice.value;
        signal_send_process(queue->listener, &info);
    }
    end_notice(queue, COOKIE_WOKEN);
}

int posix_queue_notify(struct task *task, struct file *file, const struct posix_queue_notice *notice)
{
    struct queue *queue = queue_of(file->inode);

    if (queue->listener && (process_is_zombie(queue->listener) || (!notice && queue->listener == task->process)))
        end_notice(queue, COOKIE_WITHDRAWN);
    if (!notice)
        return 0;
    if (queue->listener)
        return -EBUSY;
    queue->listener = process_get(task->process);
    queue->listener_file = file;
    queue->notice = *notice;
    if (notice->socket)
        file_get(notice->socket);
    return 0;
}

static int await_change(struct task *task, struct file *file, uint32_t events, int64_t deadline)
{
    return file_is_nonblocking(file) ? -EAGAIN : task_wait(task, &queue_of(file->inode)->waiters, events, deadline);
}

static void enqueue(struct queue *queue, struct queued_message *message)
{
    struct list *before = queue->count ? queue->messages.previous : &queue->messages;

    while (before != &queue->messages &&
           container_of(before, struct queued_message, in_queue)->priority < message->priority)
        before = before->previous;
    list_prepend(before, &message->in_queue);
    queue->count++;
    queue->bytes += message->size;
    wait_queue_wake(&queue->waiters, POLLIN | POLLRDNORM);
}

long posix_queue_send(struct task *task, struct file *file, guest_addr from, size_t size, uint32_t priority,
                      int64_t deadline)
{
    struct queue *queue = queue_of(file->inode);

    if (!file_is_writable(file))
        return -EBADF;
    if (size > queue->message_size)
        return -EMSGSIZE;
    AUTO_FREE struct queued_message *message = mem_alloc(sizeof(*message) + size);
    int result = message ? copy_from_guest(task, message->text, from, size) : -ENOMEM;
    while (result == 0 && queue->count == queue->most_messages)
        result = await_change(task, file, POLLOUT, deadline);
    if (result != 0)
        return result;

    message->priority = priority;
    message->size = size;
    enqueue(queue, TAKE(message));
    if (queue->listener && queue->count == queue->waiting_receivers + 1)
        give_notice(task, queue);
    return 0;
}

long posix_queue_receive(struct task *task, struct file *file, guest_addr to, size_t size, uint32_t *priority,
                         int64_t deadline)
{
    struct queue *queue = queue_of(file->inode);
    int result = 0;

    if (!file_is_readable(file))
        return -EBADF;
    if (size < queue->message_size)
        return -EMSGSIZE;
    queue->waiting_receivers++;
    while (result == 0 && queue->count == 0)
        result = await_change(task, file, POLLIN, deadline);
    queue->waiting_receivers--;
    if (result < 0)
        return result;

    AUTO_FREE struct queued_message *message = container_of(queue->messages.next, struct queued_message, in_queue);
    list_remove(&message->in_queue);
    queue->count--;
    queue->bytes -= message->size;
    wait_queue_wake(&queue->waiters, POLLOUT | POLLWRNORM);
    *priority = message->priority;
    return copy_to_guest(task, to, message->text, message->size) < 0 ? -EFAULT : (long)message->size;
}

struct posix_queue_attributes posix_queue_describe(const struct file *file)
{
    const struct queue *queue = queue_of(file->inode);

    return (struct posix_queue_attributes){ .flags = file->flags & O_NONBLOCK,
                                            .most_messages = queue->most_messages,
                                            .message_size = queue->message_size,
                                            .message_count = queue->count };
}

static long read_status(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    const struct queue *queue = queue_of(file->inode);
    char line[128];

    int length = snprintf(line, sizeof(line), "QSIZE:%-10zu NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n", queue->bytes,
                          queue->notice.how, queue->notice.signo, queue->listener ? queue->listener->pid : 0);
    return offset < length ? guest_io_put(to, line + offset, length - offset) : 0;
}

static unsigned queue_ready(struct task *task, struct file *file)
{
    const struct queue *queue = queue_of(file->inode);
    return (queue->count ? POLLIN | POLLRDNORM : 0) | (queue->count < queue->most_messages ? POLLOUT | POLLWRNORM : 0);
}

static void queue_file_destroy(struct file *file)
{
    if (queue_of(file->inode)->listener_file == file)
        end_notice(queue_of(file->inode), COOKIE_WITHDRAWN);
}

static const struct file_ops queue_file_ops = {
    .read = read_status,
    .seekable = true,
    .ready = queue_ready,
    .destroy = queue_file_destroy,
};

bool file_is_posix_queue(const struct file *file)
{
    return file->ops == &queue_file_ops;
}

static void queue_destroy(struct inode *inode)
{
    list_for_each_safe(message, &queue_of(inode)->messages, struct queued_message, in_queue)
        mem_free(message);
}

static const struct inode_ops queue_inode_ops = { .change = inode_change_in_memory, .destroy = queue_destroy };

/* Sets `*found` to the queue, or to NULL if the name is good but free. */
static int look_up(const struct ipc *ipc, const char *name, struct queue **found)
{
    *found = NULL;
    if (!*name)
        return -ENOENT;
    if (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return -EACCES;
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    list_for_each(queue, &ipc->posix_queues, struct queue, in_names)
        if (strcmp(queue->label + 1, name) == 0)
            *found = queue;
    return 0;
}

static int check_limits(struct task *task, int64_t messages, int64_t size)
{
    bool is_privileged = task_has_capability(task, CAP_SYS_RESOURCE);

    if (task->kernel->ipc->posix_queue_count >= (is_privileged ? PRIVILEGED_QUEUES_MAX : QUEUES_MAX))
        return -ENOSPC;
    if (messages <= 0 || messages > (is_privileged ? PRIVILEGED_MESSAGES_MAX : MESSAGES_MAX) || size <= 0 ||
        (size_t)size > (is_privileged ? PRIVILEGED_MESSAGE_BYTES_MAX : MESSAGE_BYTES_MAX))
        return -EINVAL;
    return (uint64_t)(messages * size) > task_rlimit(task, RLIMIT_MSGQUEUE) ? -EMFILE : 0;
}

static int create(struct task *task, const char *name, uint32_t mode, const struct posix_queue_attributes *attributes,
                  struct queue **result)
{
    int64_t messages = attributes ? attributes->most_messages : MESSAGES_MAX;
    int64_t size = attributes ? attributes->message_size : MESSAGE_BYTES_MAX;

    int outcome = check_limits(task, messages, size);
    if (outcome < 0)
        return outcome;
    struct queue *queue = *result = NEW(struct queue);
    if (!queue)
        return -ENOMEM;
    inode_init(&queue->inode, &queue_inode_ops, anonymous_superblock(task->kernel, ANONYMOUS_MEMORY),
               S_IFREG | (mode & ACCESSPERMS & ~task->fs->umask), task->cred->uid.fs, task->cred->gid.fs);
    snprintf(queue->label, sizeof(queue->label), "/%s", name);
    queue->most_messages = messages;
    queue->message_size = size;
    list_append(&task->kernel->ipc->posix_queues, &queue->in_names);
    task->kernel->ipc->posix_queue_count++;
    return 0;
}

static int check_reopening(struct task *task, struct queue *queue, int flags)
{
    static const int access[] = { [O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK };

    if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
        return -EEXIST;
    return (flags & O_ACCMODE) == O_ACCMODE ? -EINVAL : inode_permit(task, &queue->inode, access[flags & O_ACCMODE]);
}

int posix_queue_open(struct task *task, const char *name, int flags, uint32_t mode,
                     const struct posix_queue_attributes *attributes, struct file **result)
{
    AUTO_FREE struct file *file = NEW(struct file);
    struct queue *queue = NULL;

    int outcome = file ? look_up(task->kernel->ipc, name, &queue) : -ENOMEM;
    if (outcome == 0 && queue)
        outcome = check_reopening(task, queue, flags);
    else if (outcome == 0)
        outcome = flags & O_CREAT ? create(task, name, mode, attributes, &queue) : -ENOENT;
    if (outcome != 0)
        return outcome;
    file_init(file, &queue_file_ops, &queue->inode, flags & (O_ACCMODE | O_NONBLOCK));
    file->label = queue->label;
    file->queue = &queue->waiters;
    *result = TAKE(file);
    return 0;
}

static void remove_name(struct ipc *ipc, struct queue *queue)
{
    list_remove(&queue->in_names);
    ipc->posix_queue_count--;
    queue->inode.attributes.nlink = 0;
    inode_put(&queue->inode);
}

int posix_queue_unlink(struct task *task, const char *name)
{
    struct queue *queue;

    int result = look_up(task->kernel->ipc, name, &queue);
    if (result < 0 || !queue)
        return result < 0 ? result : -ENOENT;
    if (!inode_is_owned_by(&queue->inode, task))
        return -EPERM;
    remove_name(task->kernel->ipc, queue);
    return 0;
}

void posix_queues_destroy(struct ipc *ipc)
{
    list_for_each_safe(queue, &ipc->posix_queues, struct queue, in_names)
        remove_name(ipc, queue);
}

#include "sentry/ipc/message.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/ipc/ipc.h"
#include "sentry/task/task.h"

struct message {
    struct list in_queue;
    size_t size;
    long type; /* the text follows at once, as in the guest */
    char text[];
};

struct queue {
    struct sysv_object object;
    unsigned references; /* the table's, and each waiter's */
    bool is_removed;
    struct list messages;
    size_t count, bytes, capacity;
    int64_t send_time, receive_time;
    int sender_pid, receiver_pid;
    struct wait_queue waiters;
};

static struct queue *queue_of(struct sysv_object *object)
{
    return object ? container_of(object, struct queue, object) : NULL;
}

static void queue_put(struct queue *queue)
{
    if (--queue->references > 0)
        return;
    list_for_each_safe(message, &queue->messages, struct message, in_queue)
        mem_free(message);
    mem_free(queue);
}

int message_queue_get(struct task *task, key_t key, int flags)
{
    struct sysv_table *table = &task->kernel->ipc->message_queues;
    struct sysv_object *found;

    int result = sysv_look_up(task, table, key, flags, &found);
    if (result < 0 || found)
        return result < 0 ? result : found->id;
    struct queue *queue = NEW(struct queue);
    if (!queue)
        return -ENOMEM;
    queue->references = 1;
    queue->capacity = MESSAGE_QUEUE_BYTES;
    result = sysv_add(task, table, &queue->object, key, flags, MESSAGE_QUEUES_MAX);
    if (result < 0)
        mem_free(queue);
    return result;
}

/* After an error the queue may be gone. */
static int await_change(struct task *task, struct queue *queue, uint32_t events, int access)
{
    queue->references++;
    int result = task_wait(task, &queue->waiters, events, NO_DEADLINE) < 0 ? -ERESTARTNOHAND : 0;
    if (queue->is_removed)
        result = -EIDRM;
    else if (result == 0)
        result = sysv_permit(task, &queue->object, access);
    queue_put(queue);
    return result;
}

long message_queue_send(struct task *task, int id, guest_addr from, size_t size, int flags)
{
    if (size > MESSAGE_BYTES_MAX || id < 0)
        return -EINVAL;
    AUTO_FREE struct message *message = mem_alloc(sizeof(*message) + size);
    if (!message)
        return -ENOMEM;
    if (copy_from_guest(task, &message->type, from, sizeof(message->type) + size) < 0)
        return -EFAULT;
    struct queue *queue = queue_of(sysv_find(&task->kernel->ipc->message_queues, id));
    if (!queue || message->type < 1)
        return -EINVAL;

    int result = sysv_permit(task, &queue->object, W_OK);
    while (result == 0 && (queue->bytes + size > queue->capacity || queue->count >= queue->capacity))
        result = flags & IPC_NOWAIT ? -EAGAIN : await_change(task, queue, POLLOUT, W_OK);
    if (result < 0)
        return result;
    message->size = size;
    list_append(&queue->messages, &TAKE(message)->in_queue);
    queue->count++;
    queue->bytes += size;
    queue->send_time = sysv_now();
    queue->sender_pid = task->process->pid;
    wait_queue_wake(&queue->waiters, POLLIN);
    return 0;
}

static struct message *find_lowest(const struct queue *queue, unsigned long highest_type)
{
    struct message *lowest = NULL;

    list_for_each(message, &queue->messages, struct message, in_queue)
        if ((unsigned long)message->type <= highest_type && (!lowest || message->type < lowest->type))
            lowest = message;
    return lowest;
}

/* With MSG_COPY, `type` is a position. */
static struct message *find_message(const struct queue *queue, long type, int flags)
{
    long position = 0;

    if (type < 0 && !(flags & MSG_COPY))
        return find_lowest(queue, -(unsigned long)type);
    list_for_each(message, &queue->messages, struct message, in_queue)
        if (flags & MSG_COPY ? position++ == type : type == 0 || (message->type == type) == !(flags & MSG_EXCEPT))
            return message;
    return NULL;
}

static void dequeue(struct task *task, struct queue *queue, struct message *message)
{
    list_remove(&message->in_queue);
    queue->count--;
    queue->bytes -= message->size;
    queue->receive_time = sysv_now();
    queue->receiver_pid = task->process->pid;
    mem_free(message);
    wait_queue_wake(&queue->waiters, POLLOUT);
}

long message_queue_receive(struct task *task, int id, guest_addr to, size_t size, long type, int flags)
{
    struct queue *queue = queue_of(sysv_find(&task->kernel->ipc->message_queues, id));
    struct message *message = NULL;

    if (!queue || (long)size < 0 || ((flags & MSG_COPY) && (flags & (MSG_EXCEPT | IPC_NOWAIT)) != IPC_NOWAIT))
        return -EINVAL;
    int result = sysv_permit(task, &queue->object, R_OK);
    while (result == 0 && !(message = find_message(queue, type, flags)))
        result = flags & IPC_NOWAIT ? -ENOMSG : await_change(task, queue, POLLIN, R_OK);
    if (result != 0)
        return result;
    if (message->size > size && !(flags & MSG_NOERROR))
        return -E2BIG;

    size = MIN(size, message->size);
    result = copy_to_guest(task, to, &message->type, sizeof(message->type) + size);
    if (!(flags & MSG_COPY))
        dequeue(task, queue, message);
    return result < 0 ? result : (long)size;
}

static void remove_queue(struct ipc *ipc, struct queue *queue)
{
    sysv_remove(&ipc->message_queues, &queue->object);
    queue->is_removed = true;
    wait_queue_wake(&queue->waiters, WAIT_ANY);
    queue_put(queue);
}

void message_queues_destroy(struct ipc *ipc)
{
    for (int index = 0; index < ipc->message_queues.slot_count; index++)
        if (sysv_at(&ipc->message_queues, index))
            remove_queue(ipc, queue_of(sysv_at(&ipc->message_queues, index)));
    sysv_table_destroy(&ipc->message_queues);
}

static long describe_queue(struct task *task, const struct queue *queue, int command, guest_addr to)
{
    struct msqid_ds status = { .msg_perm = sysv_describe(&queue->object),
                               .msg_stime = queue->send_time,
                               .msg_rtime = queue->receive_time,
                               .msg_ctime = queue->object.change_time,
                               .msg_cbytes = queue->bytes,
                               .msg_qnum = queue->count,
                               .msg_qbytes = queue->capacity,
                               .msg_lspid = queue->sender_pid,
                               .msg_lrpid = queue->receiver_pid };

    if (command != MSG_STAT_ANY && sysv_permit(task, &queue->object, R_OK) < 0)
        return -EACCES;
    if (copy_to_guest(task, to, &status, sizeof(status)) < 0)
        return -EFAULT;
    return command == IPC_STAT ? 0 : queue->object.id;
}

static long describe_limits(struct task *task, const struct sysv_table *table, bool with_usage, guest_addr to)
{
    struct msginfo info;

    memset(&info, 0, sizeof(info));
    info.msgmax = MESSAGE_BYTES_MAX;
    info.msgmnb = MESSAGE_QUEUE_BYTES;
    info.msgmni = MESSAGE_QUEUES_MAX;
    for (int index = 0; with_usage && index < table->slot_count; index++) {
        const struct queue *queue = queue_of(sysv_at(table, index));
        if (!queue)
            continue;
        info.msgpool++;
        info.msgmap += (int)queue->count;
        info.msgtql = (int)MIN(info.msgtql + queue->bytes, (size_t)INT32_MAX);
    }
    return copy_to_guest(task, to, &info, sizeof(info)) < 0 ? -EFAULT : sysv_highest_index(table);
}

static long change_queue(struct task *task, struct queue *queue, guest_addr from)
{
    struct msqid_ds settings;

    if (copy_from_guest(task, &settings, from, sizeof(settings)) < 0)
        return -EFAULT;
    if (settings.msg_qbytes > MESSAGE_QUEUE_BYTES && !task_has_capability(task, CAP_SYS_RESOURCE))
        return -EPERM;
    int result = sysv_set(task, &queue->object, &settings.msg_perm);
    if (result < 0)
        return result;
    queue->capacity = settings.msg_qbytes;
    wait_queue_wake(&queue->waiters, WAIT_ANY);
    return 0;
}

long message_queue_control(struct task *task, int id, int command, guest_addr argument)
{
    struct ipc *ipc = task->kernel->ipc;

    if (id >= 0 && (command == IPC_INFO || command == MSG_INFO))
        return describe_limits(task, &ipc->message_queues, command == MSG_INFO, argument);
    bool by_index = command == MSG_STAT || command == MSG_STAT_ANY;
    struct queue *queue = id < 0 ? NULL : queue_of((by_index ? sysv_at : sysv_find)(&ipc->message_queues, id));
    if (!queue)
        return -EINVAL;
    if (by_index || command == IPC_STAT)
        return describe_queue(task, queue, command, argument);
    if (command == IPC_SET)
        return change_queue(task, queue, argument);
    if (command != IPC_RMID)
        return -EINVAL;
    if (!sysv_may_control(task, &queue->object, CAP_SYS_ADMIN))
        return -EPERM;
    remove_queue(ipc, queue);
    return 0;
}

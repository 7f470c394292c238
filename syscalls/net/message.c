/* Sending and receiving. */
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/time/time.h"
#include "syscalls/net/handlers.h"

#define FIELD_OF(address, type, member) guest_add(address, offsetof(type, member))

long sys_sendto(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct guest_io io;
    struct message message = { .io = &io, .flags = arg_int(args, 3) };
    int result = guest_io_init(&io, task, arg_addr(args, 1), MIN(arg_u64(args, 2), GUEST_IO_MAX));

    if (result == 0)
        result = socket_from_fd(task, arg_int(args, 0), &socket);
    if (result == 0 && arg_u64(args, 4) != 0)
        result = copy_address_from_guest(task, &message.address, arg_addr(args, 4), arg_int(args, 5));
    return result < 0 ? result : socket_send(task, socket, &message);
}

long sys_recvfrom(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct guest_io io;
    AUTO_MESSAGE struct message message = { .io = &io, .flags = arg_int(args, 3) };
    int result = guest_io_init(&io, task, arg_addr(args, 1), MIN(arg_u64(args, 2), GUEST_IO_MAX));

    if (result == 0)
        result = socket_from_fd(task, arg_int(args, 0), &socket);
    long received = result < 0 ? result : socket_receive(task, socket, &message);
    if (received >= 0 && arg_u64(args, 4) != 0)
        result = copy_address_to_guest(task, arg_addr(args, 4), arg_addr(args, 5), &message.address);
    return result < 0 ? result : received;
}

static int copy_header(struct task *task, guest_addr address, struct msghdr *header, struct guest_io *io)
{
    if (copy_from_guest(task, header, address, sizeof(*header)) < 0)
        return -EFAULT;
    if (!header->msg_name)
        header->msg_namelen = 0;
    if (header->msg_namelen > INT_MAX)
        return -EINVAL;
    if (header->msg_iovlen > IOV_MAX)
        return -EMSGSIZE;
    return guest_io_init_vector(io, task, GUEST_ADDR(header->msg_iov), header->msg_iovlen);
}

static int copy_control(struct task *task, const struct socket *socket, const struct msghdr *header,
                        struct ancillary *ancillary)
{
    size_t size = header->msg_controllen;

    if (size == 0)
        return 0;
    AUTO_FREE void *control = size <= ANCILLARY_MAX ? mem_alloc_raw(size) : NULL;
    if (!control)
        return -ENOBUFS;
    if (copy_from_guest(task, control, GUEST_ADDR(header->msg_control), size) < 0)
        return -EFAULT;
    return ancillary_decode(task, socket, control, size, ancillary);
}

/* Sets `*is_whole` if nothing was left unsent. */
static long send_one(struct task *task, struct socket *socket, guest_addr address, int flags, bool *is_whole)
{
    AUTO_IO struct guest_io io = { 0 };
    AUTO_MESSAGE struct message message = { .io = &io, .flags = flags };
    struct msghdr header;
    int result = copy_header(task, address, &header, &io);

    if (result == 0)
        result = copy_address_from_guest(task, &message.address, GUEST_ADDR(header.msg_name),
                                         MIN(header.msg_namelen, sizeof(message.address.storage)));
    if (result == 0)
        result = copy_control(task, socket, &header, &message.ancillary);
    long sent = result < 0 ? result : socket_send(task, socket, &message);
    *is_whole = sent == (long)io.total;
    return sent;
}

/* Writes the sender's address, the control messages, and the fields of the guest's header that change. */
static int finish_receive(struct task *task, const struct socket *socket, guest_addr address,
                          const struct msghdr *header, struct message *message)
{
    uint8_t control[ANCILLARY_ENCODED_MAX];
    size_t capacity = header->msg_control ? MIN(header->msg_controllen, sizeof(control)) : 0;
    size_t name_size = MIN(header->msg_namelen, message->address.length);
    struct msghdr after = *header;

    memset(control, 0, capacity);
    after.msg_controllen = ancillary_encode(task, socket, message, control, capacity);
    after.msg_flags = message->result_flags | (message->flags & MSG_CMSG_CLOEXEC);
    if (name_size > 0 && copy_to_guest(task, GUEST_ADDR(header->msg_name), &message->address.storage, name_size) < 0)
        return -EFAULT;
    if (after.msg_controllen > 0 &&
        copy_to_guest(task, GUEST_ADDR(header->msg_control), control, after.msg_controllen) < 0)
        return -EFAULT;
    if (header->msg_name && header->msg_namelen != message->address.length &&
        copy_to_guest(task, FIELD_OF(address, struct msghdr, msg_namelen), &message->address.length,
                      sizeof(message->address.length)) < 0)
        return -EFAULT;
    if (after.msg_controllen == header->msg_controllen && after.msg_flags == header->msg_flags)
        return 0;
    return copy_to_guest(task, FIELD_OF(address, struct msghdr, msg_controllen), &after.msg_controllen,
                         sizeof(after.msg_controllen) + sizeof(after.msg_flags));
}

static long receive_one(struct task *task, struct socket *socket, guest_addr address, int flags)
{
    AUTO_IO struct guest_io io = { 0 };
    AUTO_MESSAGE struct message message = { .io = &io, .flags = flags };
    struct msghdr header;
    int result = copy_header(task, address, &header, &io);
    long received = result < 0 ? result : socket_receive(task, socket, &message);

    if (received >= 0)
        result = finish_receive(task, socket, address, &header, &message);
    return result < 0 ? result : received;
}

long sys_sendmsg(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);
    bool is_whole;

    return result < 0 ? result : send_one(task, socket, arg_addr(args, 1), arg_int(args, 2), &is_whole);
}

long sys_recvmsg(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    return result < 0 ? result : receive_one(task, socket, arg_addr(args, 1), arg_int(args, 2));
}

/* Stores what one message of a batch moved, or passes its error on. */
static long store_length(struct task *task, guest_addr entry, long moved)
{
    unsigned length = moved;

    return moved < 0 ? moved : copy_to_guest(task, FIELD_OF(entry, struct mmsghdr, msg_len), &length, sizeof(length));
}

long sys_sendmmsg(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    unsigned count = MIN(arg_u32(args, 2), IOV_MAX), done = 0;
    long result = socket_from_fd(task, arg_int(args, 0), &socket);
    bool is_whole = true;

    while (result == 0 && done < count && is_whole) {
        guest_addr entry = guest_add(arg_addr(args, 1), done * sizeof(struct mmsghdr));
        result = store_length(task, entry, send_one(task, socket, entry, arg_int(args, 3), &is_whole));
        done += result == 0;
    }
    return done > 0 ? done : result;
}

/* As in Linux, the time-out is looked at only between messages. */
long sys_recvmmsg(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    unsigned count = MIN(arg_u32(args, 2), IOV_MAX), done = 0;
    int flags = arg_int(args, 3);
    bool has_timeout = arg_u64(args, 4) != 0;
    int64_t timeout = 0;
    long result = has_timeout ? copy_duration_from_guest(task, &timeout, arg_addr(args, 4)) : 0;
    int64_t deadline = deadline_after(timeout);

    if (result == 0)
        result = socket_from_fd(task, arg_int(args, 0), &socket);
    while (result == 0 && done < count) {
        guest_addr entry = guest_add(arg_addr(args, 1), done * sizeof(struct mmsghdr));
        result = store_length(task, entry, receive_one(task, socket, entry, flags));
        done += result == 0;
        flags |= flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0;
        timeout = deadline - monotonic_now();
        if (has_timeout && timeout <= 0)
            break;
    }
    if (done == 0)
        return result;
    /* The error that ended the batch is the next call's to report. */
    if (result < 0 && result != -EAGAIN && result != -ERESTARTSYS && result != -EINTR)
        socket->error = -result;
    return has_timeout && copy_duration_to_guest(task, arg_addr(args, 4), MAX(timeout, 0)) < 0 ? -EFAULT : (long)done;
}

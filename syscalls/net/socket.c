/* Making, naming and connecting sockets, and their options. */
#include "sentry/net/net.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/net/handlers.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define SOCKET_TYPE_MASK 0xf

int copy_address_from_guest(struct task *task, struct socket_address *address, guest_addr from, int length)
{
    if (length < 0 || (size_t)length > sizeof(address->storage))
        return -EINVAL;
    *address = (struct socket_address){ .length = length };
    return length > 0 ? copy_from_guest(task, &address->storage, from, length) : 0;
}

int copy_address_to_guest(struct task *task, guest_addr to, guest_addr length, const struct socket_address *address)
{
    int room;

    if (copy_from_guest(task, &room, length, sizeof(room)) < 0)
        return -EFAULT;
    if (room < 0)
        return -EINVAL;
    size_t size = MIN((socklen_t)room, address->length);
    if (size > 0 && copy_to_guest(task, to, &address->storage, size) < 0)
        return -EFAULT;
    return (socklen_t)room == address->length ? 0 : copy_to_guest(task, length, &address->length, sizeof(room));
}

static int install(struct task *task, struct socket *socket, int flags)
{
    socket->file.flags |= flags & SOCK_NONBLOCK;
    return fd_install(task, &socket->file, flags & SOCK_CLOEXEC);
}

static int decode_kind(const struct syscall_args *args, struct socket_kind *kind)
{
    *kind = (struct socket_kind){ arg_int(args, 0), arg_int(args, 1) & SOCKET_TYPE_MASK, arg_int(args, 2) };
    return arg_int(args, 1) & ~(SOCKET_TYPE_MASK | SOCKET_FLAGS) ? -EINVAL : 0;
}

long sys_socket(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct socket_kind kind;
    int result = decode_kind(args, &kind);

    if (result == 0)
        result = socket_create(task, kind, &socket);
    return result < 0 ? result : install(task, socket, arg_int(args, 1));
}

long sys_socketpair(struct task *task, const struct syscall_args *args)
{
    struct socket *pair[2];
    struct socket_kind kind;
    int fds[2];
    int result = decode_kind(args, &kind);

    if (result == 0)
        result = socket_create_pair(task, kind, pair);
    if (result < 0)
        return result;
    for (int i = 0; i < 2; i++) {
        fds[i] = install(task, pair[i], arg_int(args, 1));
        socket_put(pair[i]);
        result = MIN(result, fds[i]);
    }
    if (result == 0)
        result = copy_to_guest(task, arg_addr(args, 3), fds, sizeof(fds));
    for (int i = 0; i < 2 && result < 0; i++)
        if (fds[i] >= 0)
            fd_close(task, fds[i]);
    return result;
}

long sys_bind(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct socket_address address;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    if (result == 0)
        result = copy_address_from_guest(task, &address, arg_addr(args, 1), arg_int(args, 2));
    return result < 0 ? result : socket->ops->bind(task, socket, &address);
}

long sys_connect(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct socket_address address;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    if (result == 0)
        result = copy_address_from_guest(task, &address, arg_addr(args, 1), arg_int(args, 2));
    return result < 0 ? result : socket_connect(task, socket, &address);
}

long sys_listen(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    return result < 0 ? result : socket_listen(task, socket, arg_int(args, 1));
}

static long accept_with_flags(struct task *task, const struct syscall_args *args, int flags)
{
    AUTO_SOCKET struct socket *listener = NULL;
    AUTO_SOCKET struct socket *connection = NULL;
    struct socket_address peer;
    int result = socket_from_fd(task, arg_int(args, 0), &listener);

    if (result == 0)
        result = flags & ~SOCKET_FLAGS ? -EINVAL : socket_accept(task, listener, &connection);
    if (result == 0 && arg_u64(args, 1) != 0) {
        connection->ops->name(connection, NAME_OF_LAST_PEER, &peer);
        result = copy_address_to_guest(task, arg_addr(args, 1), arg_addr(args, 2), &peer);
    }
    return result < 0 ? result : install(task, connection, flags);
}

long sys_accept(struct task *task, const struct syscall_args *args)
{
    return accept_with_flags(task, args, 0);
}

long sys_accept4(struct task *task, const struct syscall_args *args)
{
    return accept_with_flags(task, args, arg_int(args, 3));
}

long sys_shutdown(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    return result < 0 ? result : socket_shutdown(socket, arg_int(args, 1));
}

static long get_name(struct task *task, const struct syscall_args *args, enum socket_name which)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct socket_address address;
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    if (result == 0)
        result = socket->ops->name(socket, which, &address);
    return result < 0 ? result : copy_address_to_guest(task, arg_addr(args, 1), arg_addr(args, 2), &address);
}

long sys_getsockname(struct task *task, const struct syscall_args *args)
{
    return get_name(task, args, NAME_OWN);
}

long sys_getpeername(struct task *task, const struct syscall_args *args)
{
    return get_name(task, args, NAME_OF_PEER);
}

long sys_setsockopt(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct option_value value = { .level = arg_int(args, 1), .name = arg_int(args, 2) };
    int result = socket_from_fd(task, arg_int(args, 0), &socket);

    if (result < 0)
        return result;
    if (arg_int(args, 4) < 0)
        return -EINVAL;
    value.size = MIN(arg_u32(args, 4), sizeof(value.bytes));
    if (value.size > 0 && copy_from_guest(task, value.bytes, arg_addr(args, 3), value.size) < 0)
        return -EFAULT;
    return socket_set_option(task, socket, &value);
}

long sys_getsockopt(struct task *task, const struct syscall_args *args)
{
    AUTO_SOCKET struct socket *socket = NULL;
    struct option_value value = { .level = arg_int(args, 1), .name = arg_int(args, 2) };
    int result = socket_from_fd(task, arg_int(args, 0), &socket), room;

    if (result == 0)
        result = copy_from_guest(task, &room, arg_addr(args, 4), sizeof(room));
    if (result < 0)
        return result;
    if (room < 0)
        return -EINVAL;
    value.size = MIN((size_t)room, sizeof(value.bytes));
    result = socket_get_option(socket, &value);
    if (result < 0 && result != -ERANGE)
        return result;

    int size = value.needed ?: value.size;
    if (result == 0 && value.size > 0 && copy_to_guest(task, arg_addr(args, 3), value.bytes, value.size) < 0)
        return -EFAULT;
    return size != room && copy_to_guest(task, arg_addr(args, 4), &size, sizeof(size)) < 0 ? -EFAULT : result;
}

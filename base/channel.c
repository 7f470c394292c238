#include "base/channel.h"

#include <string.h>
#include <sys/socket.h>

#include "base/host.h"

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

int channel_pair(int ends[2])
{
    return (int)host_result(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
}

int channel_send(int channel, const void *message, size_t size, const int *fds, size_t fd_count, int flags)
{
    union rights rights = { 0 };
    struct iovec part = { (void *)message, size };
    struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };
    long result;

    INVARIANT(fd_count <= CHANNEL_MAX_FDS);
    if (fd_count) {
        header.msg_control = &rights;
        header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
    }
    do
        result = host_result(sendmsg(channel, &header, flags | MSG_NOSIGNAL));
    while (result == -EINTR);
    return (int)MIN(result, 0);
}

long channel_receive(int channel, void *message, size_t capacity, struct channel_fds *fds, int flags)
{
    union rights rights;
    struct iovec part = { message, capacity };
    struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };
    long size;

    if (fds) {
        fds->count = 0;
        header.msg_control = &rights;
        header.msg_controllen = sizeof rights;
    }
    do
        size = host_result(recvmsg(channel, &header, flags | MSG_CMSG_CLOEXEC));
    while (size == -EINTR);
    if (size < 0)
        return size == -ECONNRESET ? 0 : size;

    if (fds && header.msg_controllen >= CMSG_LEN(0) && rights.header.cmsg_type == SCM_RIGHTS) {
        fds->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->fds, rights.bytes + CMSG_LEN(0), fds->count * sizeof(int));
    }
    if (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
        size = -EMSGSIZE;
    if (size <= 0 && fds)
        channel_fds_close(fds);
    return size;
}

void channel_fds_close(struct channel_fds *fds)
{
    for (size_t i = 0; i < fds->count; i++)
        close_variable(&fds->fds[i]);
    fds->count = 0;
}

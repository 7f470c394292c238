/* Without a listener, a descriptor reaches a guest over the one socket that all guests inherit. Whoever holds
 * `platform->socket.turn` offers it, and has the guest make the recvmsg. */
#include <string.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "platform/internal.h"

struct socket_receipt socket_receipt_at(uint64_t address)
{
    struct msghdr header = {
        .msg_control = (void *)(address + sizeof header),
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
    struct socket_receipt receipt = { 0 };

    _Static_assert(sizeof receipt >= sizeof header + CMSG_SPACE(sizeof(int)), "room for one descriptor");
    memcpy(&receipt, &header, sizeof header);
    return receipt;
}

int socket_offer(struct platform *platform, int host_fd)
{
    return channel_send(platform->socket.sentry_end, "", 1, &host_fd, 1, MSG_DONTWAIT);
}

void socket_drain(struct platform *platform)
{
    char byte;

    while (channel_receive(platform->socket.guest_end, &byte, 1, NULL, MSG_DONTWAIT) == -EMSGSIZE)
        continue;
}

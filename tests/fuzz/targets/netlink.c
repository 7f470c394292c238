/* A guest's netlink datagram. Every answer must be a run of whole messages. */
#include <linux/netlink.h>

#include "sentry/net/netlink/route.h"
#include "sentry/net/socket/interfaces.h"
#include "tests/fuzz/fuzz.h"

static void check_answer(const struct buffer *answer)
{
    const struct nlmsghdr *message = (const struct nlmsghdr *)answer->data;
    long left = (long)answer->size;

    while (NLMSG_OK(message, left))
        message = NLMSG_NEXT(message, left);
    REQUIRE(!answer->failed && left == 0);
}

/* The first byte chooses the kind of socket and of sandbox. */
void fuzz_one(const uint8_t *data, size_t size)
{
    struct interface_table interfaces = { 0 };

    if (size == 0)
        return;
    interfaces_init(&interfaces, !(data[0] & 1));
    const struct netlink_asker asker = { &interfaces, data[0] & 2 ? NETLINK_SOCK_DIAG : NETLINK_ROUTE, 7, data[0] & 4 };
    for (size_t position = 1, taken = 1; taken > 0; position += taken) {
        AUTO_BUFFER struct buffer answer = { 0 };

        taken = netlink_answer(&asker, data + position, size - position, &answer);
        REQUIRE(taken <= size - position);
        check_answer(&answer);
    }
}

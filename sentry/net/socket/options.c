#include "sentry/net/socket/options.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <string.h>

#include "sentry/net/socket/connection.h"
#include "sentry/net/socket/socket.h"
#include "sentry/task/task.h"

#define SMALLEST_SEND_BUFFER 4608
#define SMALLEST_RECEIVE_BUFFER 2304
#define US_PER_SECOND 1000000

enum option_trait {
    IS_FLAG = 1 << 0,       /* any value but 0 is 1 */
    HAS_DEFAULT = 1 << 1,   /* -1 brings back the first value */
    IS_PRIVILEGED = 1 << 2, /* needs CAP_NET_ADMIN */
};

static const struct integer_option {
    int level, name, initial, least, most;
    unsigned traits;
} integer_options[OPTION_COUNT] = {
    [OPTION_BROADCAST] = { SOL_SOCKET, SO_BROADCAST, .traits = IS_FLAG },
    [OPTION_DEBUG] = { SOL_SOCKET, SO_DEBUG, .traits = IS_FLAG | IS_PRIVILEGED },
    [OPTION_DONT_ROUTE] = { SOL_SOCKET, SO_DONTROUTE, .traits = IS_FLAG },
    [OPTION_KEEP_ALIVE] = { SOL_SOCKET, SO_KEEPALIVE, .traits = IS_FLAG },
    [OPTION_MARK] = { SOL_SOCKET, SO_MARK, 0, INT_MIN, INT_MAX, IS_PRIVILEGED },
    [OPTION_NO_CHECK] = { SOL_SOCKET, SO_NO_CHECK, .traits = IS_FLAG },
    [OPTION_PASS_CREDENTIALS] = { SOL_SOCKET, SO_PASSCRED, .traits = IS_FLAG },
    [OPTION_PASS_SECURITY] = { SOL_SOCKET, SO_PASSSEC, .traits = IS_FLAG },
    [OPTION_PRIORITY] = { SOL_SOCKET, SO_PRIORITY, 0, 0, INT_MAX, 0 },
    [OPTION_RECEIVE_BUFFER] = { SOL_SOCKET, SO_RCVBUF, NET_BUFFER_BYTES, INT_MIN, INT_MAX, 0 },
    [OPTION_RECEIVE_LOW_WATER] = { SOL_SOCKET, SO_RCVLOWAT, 1, INT_MIN, INT_MAX, 0 },
    [OPTION_REUSE_ADDRESS] = { SOL_SOCKET, SO_REUSEADDR, .traits = IS_FLAG },
    [OPTION_REUSE_PORT] = { SOL_SOCKET, SO_REUSEPORT, .traits = IS_FLAG },
    [OPTION_SEND_BUFFER] = { SOL_SOCKET, SO_SNDBUF, NET_BUFFER_BYTES, INT_MIN, INT_MAX, 0 },
    [OPTION_TIMESTAMP] = { SOL_SOCKET, SO_TIMESTAMP, .traits = IS_FLAG },
    [OPTION_TIMESTAMP_NS] = { SOL_SOCKET, SO_TIMESTAMPNS, .traits = IS_FLAG },
    [OPTION_URGENT_INLINE] = { SOL_SOCKET, SO_OOBINLINE, .traits = IS_FLAG },

    [OPTION_IP_BIND_NO_PORT] = { SOL_IP, IP_BIND_ADDRESS_NO_PORT, .traits = IS_FLAG },
    [OPTION_IP_FREE_BIND] = { SOL_IP, IP_FREEBIND, .traits = IS_FLAG },
    [OPTION_IP_MTU_DISCOVERY] = { SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_WANT, 0, IP_PMTUDISC_OMIT, 0 },
    [OPTION_IP_MULTICAST_ALL] = { SOL_IP, IP_MULTICAST_ALL, 1, 0, 1, 0 },
    [OPTION_IP_MULTICAST_LOOP] = { SOL_IP, IP_MULTICAST_LOOP, 1, .traits = IS_FLAG },
    [OPTION_IP_MULTICAST_TTL] = { SOL_IP, IP_MULTICAST_TTL, 1, 0, 255, HAS_DEFAULT },
    [OPTION_IP_PACKET_INFO] = { SOL_IP, IP_PKTINFO, .traits = IS_FLAG },
    [OPTION_IP_RECEIVE_ERRORS] = { SOL_IP, IP_RECVERR, .traits = IS_FLAG },
    [OPTION_IP_RECEIVE_OPTIONS] = { SOL_IP, IP_RETOPTS, .traits = IS_FLAG },
    [OPTION_IP_RECEIVE_TOS] = { SOL_IP, IP_RECVTOS, .traits = IS_FLAG },
    [OPTION_IP_RECEIVE_TTL] = { SOL_IP, IP_RECVTTL, .traits = IS_FLAG },
    [OPTION_IP_TOS] = { SOL_IP, IP_TOS, 0, INT_MIN, INT_MAX, 0 },
    [OPTION_IP_TTL] = { SOL_IP, IP_TTL, 64, 1, 255, HAS_DEFAULT },

    [OPTION_IPV6_CLASS] = { SOL_IPV6, IPV6_TCLASS, 0, 0, 255, HAS_DEFAULT },
    [OPTION_IPV6_DONT_FRAGMENT] = { SOL_IPV6, IPV6_DONTFRAG, .traits = IS_FLAG },
    [OPTION_IPV6_HOPS] = { SOL_IPV6, IPV6_UNICAST_HOPS, 64, 0, 255, HAS_DEFAULT },
    [OPTION_IPV6_MTU_DISCOVERY] = { SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_WANT, 0, IPV6_PMTUDISC_OMIT, 0 },
    [OPTION_IPV6_MULTICAST_HOPS] = { SOL_IPV6, IPV6_MULTICAST_HOPS, 1, 0, 255, HAS_DEFAULT },
    [OPTION_IPV6_MULTICAST_LOOP] = { SOL_IPV6, IPV6_MULTICAST_LOOP, 1, 0, 1, 0 },
    [OPTION_IPV6_ONLY] = { SOL_IPV6, IPV6_V6ONLY, .traits = IS_FLAG },
    [OPTION_IPV6_PACKET_INFO] = { SOL_IPV6, IPV6_RECVPKTINFO, .traits = IS_FLAG },
    [OPTION_IPV6_RECEIVE_CLASS] = { SOL_IPV6, IPV6_RECVTCLASS, .traits = IS_FLAG },
    [OPTION_IPV6_RECEIVE_ERRORS] = { SOL_IPV6, IPV6_RECVERR, .traits = IS_FLAG },
    [OPTION_IPV6_RECEIVE_HOPS] = { SOL_IPV6, IPV6_RECVHOPLIMIT, .traits = IS_FLAG },

    [OPTION_TCP_CORK] = { SOL_TCP, TCP_CORK, .traits = IS_FLAG },
    [OPTION_TCP_DEFER_ACCEPT] = { SOL_TCP, TCP_DEFER_ACCEPT, 0, INT_MIN, INT_MAX, 0 },
    [OPTION_TCP_FAST_OPEN] = { SOL_TCP, TCP_FASTOPEN, 0, 0, INT_MAX, 0 },
    [OPTION_TCP_FIN_SECONDS] = { SOL_TCP, TCP_LINGER2, 60, INT_MIN, INT_MAX, 0 },
    [OPTION_TCP_KEEP_COUNT] = { SOL_TCP, TCP_KEEPCNT, 9, 1, 127, 0 },
    [OPTION_TCP_KEEP_IDLE] = { SOL_TCP, TCP_KEEPIDLE, 7200, 1, 32767, 0 },
    [OPTION_TCP_KEEP_INTERVAL] = { SOL_TCP, TCP_KEEPINTVL, 75, 1, 32767, 0 },
    [OPTION_TCP_NO_DELAY] = { SOL_TCP, TCP_NODELAY, .traits = IS_FLAG },
    [OPTION_TCP_QUICK_ACK] = { SOL_TCP, TCP_QUICKACK, 1, .traits = IS_FLAG },
    [OPTION_TCP_SEGMENT] = { SOL_TCP, TCP_MAXSEG, 32767, 0, 32767, 0 },
    [OPTION_TCP_SYN_COUNT] = { SOL_TCP, TCP_SYNCNT, 6, 1, 127, 0 },
    [OPTION_TCP_UNSENT_LOW_WATER] = { SOL_TCP, TCP_NOTSENT_LOWAT, 0, INT_MIN, INT_MAX, 0 },
    [OPTION_TCP_USER_TIMEOUT] = { SOL_TCP, TCP_USER_TIMEOUT, 0, 0, INT_MAX, 0 },
    [OPTION_TCP_WINDOW_CLAMP] = { SOL_TCP, TCP_WINDOW_CLAMP, 0, 0, INT_MAX, 0 },

    [OPTION_NETLINK_CAP_ACK] = { SOL_NETLINK, NETLINK_CAP_ACK, .traits = IS_FLAG },
    [OPTION_NETLINK_EXTENDED_ACK] = { SOL_NETLINK, NETLINK_EXT_ACK, .traits = IS_FLAG },
    [OPTION_NETLINK_NO_OVERRUN] = { SOL_NETLINK, NETLINK_NO_ENOBUFS, .traits = IS_FLAG },
    [OPTION_NETLINK_PACKET_INFO] = { SOL_NETLINK, NETLINK_PKTINFO, .traits = IS_FLAG },
    [OPTION_NETLINK_STRICT] = { SOL_NETLINK, NETLINK_GET_STRICT_CHK, .traits = IS_FLAG },
};

void socket_options_init(struct socket_options *options)
{
    *options = (struct socket_options){ 0 };
    for (size_t i = 0; i < OPTION_COUNT; i++)
        options->values[i] = integer_options[i].initial;
}

int option_answer(struct option_value *value, const void *bytes, size_t size)
{
    value->size = MIN(value->size, size);
    memcpy(value->bytes, bytes, value->size);
    return 0;
}

static int option_answer_integer(struct option_value *value, int integer)
{
    return option_answer(value, &integer, sizeof(integer));
}

static bool has_level(const struct socket *socket, int level)
{
    switch (level) {
    case SOL_SOCKET:
        return true;
    case SOL_IP:
        return socket_is_inet(socket);
    case SOL_IPV6:
        return socket->family == AF_INET6;
    case SOL_NETLINK:
        return socket->family == AF_NETLINK;
    default:
        return socket_is_inet(socket) && level == socket->protocol;
    }
}

static enum socket_option find_integer_option(int level, int name)
{
    enum socket_option option = 0;

    while (option < OPTION_COUNT && (integer_options[option].level != level || integer_options[option].name != name))
        option++;
    return option;
}

/* What Linux stores, where that is not what it was given. */
static int stored_value(enum socket_option option, int given)
{
    switch (option) {
    case OPTION_SEND_BUFFER:
        return MAX(2 * (int)MIN((unsigned)given, NET_BUFFER_BYTES), SMALLEST_SEND_BUFFER);
    case OPTION_RECEIVE_BUFFER:
        return MAX(2 * (int)MIN((unsigned)given, NET_BUFFER_BYTES), SMALLEST_RECEIVE_BUFFER);
    case OPTION_RECEIVE_LOW_WATER:
        return given < 0 ? NET_BUFFER_BYTES / 2 : MIN(MAX(given, 1), NET_BUFFER_BYTES / 2);
    case OPTION_IP_TOS:
        return given & UINT8_MAX;
    default:
        return given;
    }
}

static int set_integer(struct task *task, struct socket *socket, enum socket_option option,
                       const struct option_value *value)
{
    const struct integer_option *row = &integer_options[option];
    bool takes_a_byte = value->level == SOL_IP && value->size > 0;

    if (value->size < sizeof(int) && !takes_a_byte)
        return -EINVAL;
    int given = value->size < sizeof(int) ? value->bytes[0] : value->integer;
    if (row->traits & IS_FLAG)
        given = given != 0;
    else if (row->traits & HAS_DEFAULT && given == -1)
        given = row->initial;
    else if (given < row->least || given > row->most)
        return -EINVAL;
    if (row->traits & IS_PRIVILEGED && given && !task_has_capability(task, CAP_NET_ADMIN))
        return option == OPTION_DEBUG ? -EACCES : -EPERM;

    socket->options.values[option] = stored_value(option, given);
    socket->options.has_sized_buffers |= option == OPTION_SEND_BUFFER || option == OPTION_RECEIVE_BUFFER;
    if (socket->host)
        host_connection_apply_options(socket->host);
    if (option == OPTION_SEND_BUFFER || option == OPTION_RECEIVE_LOW_WATER)
        socket_wake(socket, POLLIN | POLLOUT);
    return 0;
}

static int set_timeout(int64_t *timeout, const struct option_value *value)
{
    struct timeval time;

    if (value->size < sizeof(time))
        return -EINVAL;
    memcpy(&time, value->bytes, sizeof(time));
    if (time.tv_usec < 0 || time.tv_usec >= US_PER_SECOND)
        return -EDOM;
    *timeout = time.tv_sec < 0 ? -1 : timespec_to_ns((struct timespec){ time.tv_sec, time.tv_usec * NS_PER_US });
    return 0;
}

static int answer_timeout(struct option_value *value, int64_t timeout)
{
    struct timeval time = ns_to_timeval(MAX(timeout, 0));

    return option_answer(value, &time, sizeof(time));
}

static int set_linger(struct socket *socket, const struct option_value *value)
{
    struct linger linger;

    if (value->size < sizeof(linger))
        return -EINVAL;
    memcpy(&linger, value->bytes, sizeof(linger));
    socket->options.linger.l_onoff = linger.l_onoff != 0;
    if (linger.l_onoff)
        socket->options.linger.l_linger = linger.l_linger;
    return 0;
}

static int set_common_option(struct task *task, struct socket *socket, const struct option_value *value)
{
    switch (value->name) {
    case SO_RCVTIMEO:
    case SO_RCVTIMEO_NEW:
        return set_timeout(&socket->options.receive_timeout, value);
    case SO_SNDTIMEO:
    case SO_SNDTIMEO_NEW:
        return set_timeout(&socket->options.send_timeout, value);
    case SO_LINGER:
        return set_linger(socket, value);
    case SO_SNDBUFFORCE:
    case SO_RCVBUFFORCE:
        if (!task_has_capability(task, CAP_NET_ADMIN))
            return -EPERM;
        return set_integer(task, socket, value->name == SO_SNDBUFFORCE ? OPTION_SEND_BUFFER : OPTION_RECEIVE_BUFFER,
                           value);
    default:
        return -ENOPROTOOPT;
    }
}

static int get_common_option(struct socket *socket, struct option_value *value)
{
    const struct ucred nobody = { .uid = CRED_NO_ID, .gid = CRED_NO_ID };

    switch (value->name) {
    case SO_TYPE:
        return option_answer_integer(value, socket->type);
    case SO_DOMAIN:
        return option_answer_integer(value, socket->family);
    case SO_PROTOCOL:
        return option_answer_integer(value, socket->protocol);
    case SO_ERROR:
        return option_answer_integer(value, -socket_take_error(socket));
    case SO_ACCEPTCONN:
        return option_answer_integer(value, socket->is_listening);
    case SO_SNDLOWAT:
        return option_answer_integer(value, 1);
    case SO_BINDTODEVICE:
        return option_answer(value, "", 0);
    case SO_COOKIE:
        return option_answer(value, &socket->file.inode->attributes.ino, sizeof(uint64_t));
    case SO_PEERCRED:
        return option_answer(value, &nobody, sizeof(nobody));
    case SO_LINGER:
        return option_answer(value, &socket->options.linger, sizeof(socket->options.linger));
    case SO_RCVTIMEO:
    case SO_RCVTIMEO_NEW:
        return answer_timeout(value, socket->options.receive_timeout);
    case SO_SNDTIMEO:
    case SO_SNDTIMEO_NEW:
        return answer_timeout(value, socket->options.send_timeout);
    default:
        return -ENOPROTOOPT;
    }
}

int socket_set_option(struct task *task, struct socket *socket, const struct option_value *value)
{
    if (!has_level(socket, value->level))
        return socket->family == AF_UNIX ? -EOPNOTSUPP : -ENOPROTOOPT;
    int result = socket->ops->set_option ? socket->ops->set_option(socket, value) : -ENOPROTOOPT;
    if (result != -ENOPROTOOPT)
        return result;

    enum socket_option option = find_integer_option(value->level, value->name);
    if (option < OPTION_COUNT)
        return set_integer(task, socket, option, value);
    return value->level == SOL_SOCKET ? set_common_option(task, socket, value) : -ENOPROTOOPT;
}

int socket_get_option(struct socket *socket, struct option_value *value)
{
    if (!has_level(socket, value->level))
        return socket->family == AF_UNIX || socket->family == AF_INET ? -EOPNOTSUPP : -ENOPROTOOPT;
    int result = socket->ops->get_option ? socket->ops->get_option(socket, value) : -ENOPROTOOPT;
    if (result != -ENOPROTOOPT)
        return result;

    enum socket_option option = find_integer_option(value->level, value->name);
    if (option < OPTION_COUNT)
        return option_answer_integer(value, socket->options.values[option]);
    return value->level == SOL_SOCKET ? get_common_option(socket, value) : -ENOPROTOOPT;
}

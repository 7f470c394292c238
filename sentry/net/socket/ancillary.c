/* Control messages, between the guest's layout and struct ancillary. */
#include <string.h>

#include "sentry/net/socket/in_flight.h"
#include "sentry/net/socket/socket.h"
#include "sentry/net/socket/state.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

#define OVERFLOW_ID 65534

struct control_item {
    int level, type;
    const uint8_t *data;
    size_t size;
};

struct control_writer {
    uint8_t *data;
    size_t size, capacity;
    bool truncated;
};

static int decode_credentials(struct task *task, const struct control_item *item, struct ancillary *ancillary)
{
    struct ucred claimed;

    if (item->size != sizeof(claimed))
        return -EINVAL;
    memcpy(&claimed, item->data, sizeof(claimed));
    if (claimed.uid == CRED_NO_ID || claimed.gid == CRED_NO_ID)
        return -EINVAL;
    if ((claimed.pid != task->process->pid && !task_has_capability(task, CAP_SYS_ADMIN)) ||
        (!id_set_holds(&task->cred->uid, claimed.uid) && !task_has_capability(task, CAP_SETUID)) ||
        (!id_set_holds(&task->cred->gid, claimed.gid) && !task_has_capability(task, CAP_SETGID)))
        return -EPERM;
    if (!process_find(task->kernel, claimed.pid))
        return -ESRCH;
    ancillary->credentials = claimed;
    return 0;
}

static int decode_unix(struct task *task, const struct control_item *item, struct ancillary *ancillary)
{
    if (item->level != SOL_SOCKET)
        return 0;
    if (item->type == SCM_RIGHTS)
        return passed_files_add(task, &ancillary->files, item->data, item->size / sizeof(int));
    return item->type == SCM_CREDENTIALS ? decode_credentials(task, item, ancillary) : -EINVAL;
}

/* -1 leaves the socket's own setting in force. */
static int decode_header_byte(const struct control_item *item, uint8_t *byte, bool *is_set)
{
    int value;

    if (item->size == 1 && item->level == SOL_IP && item->type == IP_TOS)
        value = item->data[0];
    else if (item->size == sizeof(value))
        memcpy(&value, item->data, sizeof(value));
    else
        return -EINVAL;
    if (value < -1 || value > UINT8_MAX)
        return -EINVAL;
    *byte = value;
    *is_set = value >= 0;
    return 0;
}

static int decode_source(const struct control_item *item, struct ancillary *ancillary)
{
    struct in_pktinfo ipv4;

    if (item->level == SOL_IP && item->size == sizeof(ipv4)) {
        memcpy(&ipv4, item->data, sizeof(ipv4));
        ancillary->local = net_address_from_ipv4(ntohl(ipv4.ipi_spec_dst.s_addr));
    } else if (item->level == SOL_IPV6 && item->size >= sizeof(struct in6_pktinfo)) {
        memcpy(ancillary->local.bytes, item->data, sizeof(ancillary->local.bytes));
    } else {
        return -EINVAL;
    }
    ancillary->has_local = !net_address_is_any(&ancillary->local);
    return 0;
}

static int decode_udp(const struct control_item *item, struct ancillary *ancillary)
{
    bool is_ipv4 = item->level == SOL_IP;

    if (!is_ipv4 && item->level != SOL_IPV6)
        return item->level == IPPROTO_UDP ? -EINVAL : 0;
    if (item->type == (is_ipv4 ? IP_PKTINFO : IPV6_PKTINFO))
        return decode_source(item, ancillary);
    if (item->type == (is_ipv4 ? IP_TTL : IPV6_HOPLIMIT))
        return decode_header_byte(item, &ancillary->hop_limit, &ancillary->has_hop_limit);
    if (item->type == (is_ipv4 ? IP_TOS : IPV6_TCLASS))
        return decode_header_byte(item, &ancillary->traffic_class, &ancillary->has_traffic_class);
    return -EINVAL;
}

int ancillary_decode(struct task *task, const struct socket *socket, const void *control, size_t size,
                     struct ancillary *ancillary)
{
    struct cmsghdr header;

    for (size_t at = 0; at + sizeof(header) <= size; at += CMSG_ALIGN(header.cmsg_len)) {
        const uint8_t *start = (const uint8_t *)control + at;
        int result = 0;

        memcpy(&header, start, sizeof(header));
        if (header.cmsg_len < sizeof(header) || header.cmsg_len > size - at)
            return -EINVAL;
        struct control_item item = { header.cmsg_level, header.cmsg_type, start + sizeof(header),
                                     header.cmsg_len - sizeof(header) };
        if (socket->family == AF_UNIX)
            result = decode_unix(task, &item, ancillary);
        else if (socket_is_inet(socket) && socket->type == SOCK_DGRAM)
            result = decode_udp(&item, ancillary);
        if (result < 0)
            return result;
    }
    return 0;
}

/* Writes as much of one control message as fits. */
static void put(struct control_writer *writer, int level, int type, const void *data, size_t size)
{
    size_t room = writer->capacity - writer->size;
    struct cmsghdr header = { .cmsg_len = MIN(CMSG_LEN(size), room), .cmsg_level = level, .cmsg_type = type };

    writer->truncated |= room < CMSG_LEN(size);
    if (room < sizeof(header))
        return;
    memcpy(writer->data + writer->size, &header, sizeof(header));
    memcpy(writer->data + writer->size + sizeof(header), data, header.cmsg_len - sizeof(header));
    writer->size += MIN(CMSG_SPACE(size), room);
}

static void put_integer(struct control_writer *writer, int level, int type, int value)
{
    put(writer, level, type, &value, sizeof(value));
}

static void encode_time(struct control_writer *writer, const struct socket *socket, int64_t ns)
{
    struct timespec exact = ns_to_timespec(ns);
    struct timeval rough = ns_to_timeval(ns);

    if (socket_option(socket, OPTION_TIMESTAMP_NS))
        put(writer, SOL_SOCKET, SCM_TIMESTAMPNS, &exact, sizeof(exact));
    else if (socket_option(socket, OPTION_TIMESTAMP))
        put(writer, SOL_SOCKET, SCM_TIMESTAMP, &rough, sizeof(rough));
}

static void encode_udp(struct control_writer *writer, const struct socket *socket, const struct ancillary *ancillary)
{
    const struct interface *interface = interface_towards(&socket->net->interfaces, &ancillary->local);
    int index = interface ? interface->index : 0;

    if (socket_option(socket, OPTION_IPV6_PACKET_INFO)) {
        struct in6_pktinfo info = { .ipi6_ifindex = index };
        memcpy(&info.ipi6_addr, ancillary->local.bytes, sizeof(info.ipi6_addr));
        put(writer, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
    }
    if (!net_address_is_ipv4(&ancillary->local)) {
        if (socket_option(socket, OPTION_IPV6_RECEIVE_HOPS))
            put_integer(writer, SOL_IPV6, IPV6_HOPLIMIT, ancillary->hop_limit);
        if (socket_option(socket, OPTION_IPV6_RECEIVE_CLASS))
            put_integer(writer, SOL_IPV6, IPV6_TCLASS, ancillary->traffic_class);
        return;
    }
    if (socket_option(socket, OPTION_IP_PACKET_INFO)) {
        struct in_addr address = { htonl(net_address_to_ipv4(&ancillary->local)) };
        struct in_pktinfo info = { index, address, address };
        put(writer, SOL_IP, IP_PKTINFO, &info, sizeof(info));
    }
    if (socket_option(socket, OPTION_IP_RECEIVE_TTL))
        put_integer(writer, SOL_IP, IP_TTL, ancillary->hop_limit);
    if (socket_option(socket, OPTION_IP_RECEIVE_TOS))
        put(writer, SOL_IP, IP_TOS, &ancillary->traffic_class, 1);
}

static void encode_files(struct task *task, struct control_writer *writer, const struct passed_files *files, int flags)
{
    size_t room = writer->capacity - writer->size, count = 0;
    int fds[PASSED_FILES_MAX];

    for (; count < files->count && CMSG_LEN((count + 1) * sizeof(int)) <= room; count++) {
        fds[count] = fd_install(task, files->files[count], flags & MSG_CMSG_CLOEXEC);
        if (fds[count] < 0)
            break;
    }
    if (count > 0)
        put(writer, SOL_SOCKET, SCM_RIGHTS, fds, count * sizeof(int));
    writer->truncated |= count < files->count;
}

size_t ancillary_encode(struct task *task, const struct socket *socket, struct message *message, void *control,
                        size_t capacity)
{
    struct control_writer writer = { .data = control, .capacity = capacity };
    const struct ancillary *ancillary = &message->ancillary;

    if (ancillary->time)
        encode_time(&writer, socket, ancillary->time);
    if (ancillary->has_local)
        encode_udp(&writer, socket, ancillary);
    if (socket_option(socket, OPTION_NETLINK_PACKET_INFO))
        put_integer(&writer, SOL_NETLINK, NETLINK_PKTINFO, 0); /* an answer belongs to no group */
    if (!socket_is_inet(socket) && socket_option(socket, OPTION_PASS_CREDENTIALS)) {
        struct ucred sender = ancillary->credentials;
        if (sender.pid == 0 && socket->family == AF_UNIX)
            sender.uid = sender.gid = OVERFLOW_ID;
        put(&writer, SOL_SOCKET, SCM_CREDENTIALS, &sender, sizeof(sender));
    }
    if (ancillary->files)
        encode_files(task, &writer, ancillary->files, message->flags);
    message->result_flags |= writer.truncated ? MSG_CTRUNC : 0;
    return writer.size;
}

void ancillary_release(struct ancillary *ancillary)
{
    if (ancillary->files)
        passed_files_drop(TAKE(ancillary->files));
}

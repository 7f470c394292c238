/* The text of /proc/net. */
#include <net/route.h>
#include <string.h>

#include "base/buffer.h"
#include "sentry/net/inet/tcp.h"
#include "sentry/net/net.h"
#include "sentry/net/socket/state.h"
#include "sentry/net/unix/unix.h"

/* As Linux's `unix` file shows a socket's state and flags. */
#define STATE_UNCONNECTED 1
#define STATE_CONNECTED 3
#define FLAG_ACCEPTS 0x10000
#define SCOPE_HOST 0x10
#define SCOPE_LINK 0x20

/* Each 32 bits of the address, in network order, is shown as a number in the host's. */
static void write_endpoint_words(struct buffer *text, const struct net_endpoint *endpoint, int family)
{
    uint32_t words[4];

    memcpy(words, endpoint->address.bytes, sizeof(words));
    buffer_append_char(text, ' ');
    for (size_t i = family == AF_INET ? 3 : 0; i < ARRAY_SIZE(words); i++)
        buffer_format(text, "%08X", words[i]);
    buffer_format(text, ":%04X", endpoint->port);
}

static int state_of(struct socket *socket)
{
    if (socket->type == SOCK_STREAM)
        return tcp_state(tcp_of(socket));
    return inet_of(socket)->has_peer ? TCP_ESTABLISHED : TCP_CLOSE;
}

static void write_inet(const struct net_proc_file *file, struct kernel *kernel, struct buffer *text)
{
    int family = file->family, protocol = file->protocol;
    const struct net_endpoint nobody = { 0 };
    int width = family == AF_INET ? 15 : 37, slot = 0;

    buffer_format(text, "  sl  %-*s %-*s st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n",
                  family == AF_INET ? width - 2 : width, "local_address", width - 2 * (family == AF_INET),
                  family == AF_INET ? "rem_address" : "remote_address");
    list_for_each(socket, &kernel->net->sockets, struct socket, link) {
        if (socket->family != family || socket->protocol != protocol)
            continue;
        const struct inet_socket *inet = inet_of(socket);
        const struct attributes *attributes = &socket->file.inode->attributes;
        int state = state_of(socket);
        if (state == TCP_CLOSE && (protocol == IPPROTO_TCP || !inet->holds_port))
            continue;
        buffer_format(text, "%4d:", slot++);
        write_endpoint_words(text, &inet->local, family);
        write_endpoint_words(text, state == TCP_CLOSE || state == TCP_LISTEN ? &nobody : &inet->remote, family);
        buffer_format(text, " %02X 00000000:%08zX 00:00000000 00000000 %5u        0 %lu 1 0000000000000000 %s\n", state,
                      socket->arrival_count + socket->received.bytes, attributes->uid, attributes->ino,
                      protocol == IPPROTO_TCP ? "100 0 0 10 0" : "0");
    }
}

static void write_unix_name(struct buffer *text, const struct socket_address *name)
{
    const char *path = (const char *)&name->storage + offsetof(struct sockaddr_un, sun_path);
    size_t length = name->length - offsetof(struct sockaddr_un, sun_path) - (path[0] != '\0');

    buffer_append_char(text, ' ');
    for (size_t i = 0; i < length; i++)
        buffer_append_char(text, path[i] ? path[i] : '@');
}

static void write_unix(const struct net_proc_file *file, struct kernel *kernel, struct buffer *text)
{
    buffer_append_text(text, "Num       RefCount Protocol Flags    Type St Inode Path\n");
    list_for_each(base, &kernel->net->sockets, struct socket, link) {
        if (base->family != AF_UNIX)
            continue;
        const struct unix_socket *socket = unix_of(base);
        buffer_format(text, "0000000000000000: %08X 00000000 %08X %04X %02X %5lu", base->file.references + 1,
                      base->is_listening ? FLAG_ACCEPTS : 0, base->type,
                      socket->is_connected ? STATE_CONNECTED : STATE_UNCONNECTED, base->file.inode->attributes.ino);
        if (socket->name.length > 0)
            write_unix_name(text, &socket->name);
        buffer_append_char(text, '\n');
    }
}

/* There are no packets to count. */
static void write_devices(const struct net_proc_file *file, struct kernel *kernel, struct buffer *text)
{
    buffer_append_text(text, "Inter-|   Receive                                                |  Transmit\n"
                             " face |bytes    packets errs drop fifo frame compressed multicast|"
                             "bytes    packets errs drop fifo colls carrier compressed\n");
    interface_for_each(interface, &kernel->net->interfaces)
        buffer_format(text,
                      "%6s:       0       0    0    0    0     0          0         0 "
                      "       0       0    0    0    0     0       0          0\n",
                      interface->name);
}

static void write_ipv6_address(struct buffer *text, const struct net_address *address)
{
    for (size_t i = 0; i < sizeof(address->bytes); i++)
        buffer_format(text, "%02x", address->bytes[i]);
}

static void write_ipv6_addresses(const struct net_proc_file *file, struct kernel *kernel, struct buffer *text)
{
    interface_for_each(interface, &kernel->net->interfaces)
    {
        if (interface->ipv6.prefix == 0)
            continue;
        enum net_scope scope = net_address_scope(&interface->ipv6.address);
        write_ipv6_address(text, &interface->ipv6.address);
        buffer_format(text, " %02x %02x %02x 80 %8s\n", interface->index, interface->ipv6.prefix,
                      SCOPE_HOST * (scope == NET_SCOPE_LOOPBACK) + SCOPE_LINK * (scope == NET_SCOPE_LINK_LOCAL),
                      interface->name);
    }
}

static void write_routes(const struct net_proc_file *file, struct kernel *kernel, struct buffer *text)
{
    buffer_append_text(text, "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n");
    interface_for_each(interface, &kernel->net->interfaces)
    {
        if (interface_has_gateway(&interface->ipv4))
            buffer_format(text, "%s\t00000000\t%08X\t%04X\t0\t0\t0\t00000000\t0\t0\t0\n", interface->name,
                          htonl(net_address_to_ipv4(&interface->ipv4.gateway)), RTF_UP | RTF_GATEWAY);
    }
}

const struct net_proc_file net_proc_files[] = {
    { "dev", write_devices },
    { "if_inet6", write_ipv6_addresses },
    { "raw", write_inet, AF_INET, IPPROTO_RAW },
    { "raw6", write_inet, AF_INET6, IPPROTO_RAW },
    { "route", write_routes },
    { "tcp", write_inet, AF_INET, IPPROTO_TCP },
    { "tcp6", write_inet, AF_INET6, IPPROTO_TCP },
    { "udp", write_inet, AF_INET, IPPROTO_UDP },
    { "udp6", write_inet, AF_INET6, IPPROTO_UDP },
    { "unix", write_unix },
};

const size_t net_proc_file_count = ARRAY_SIZE(net_proc_files);

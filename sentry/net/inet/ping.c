#include "sentry/net/inet/ping.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <string.h>

#include "sentry/net/socket/state.h"

/* The same in both families. */
struct echo_header {
    uint8_t type, code;
    uint16_t checksum, identifier, sequence;
};

static uint32_t sum_words(const uint8_t *bytes, size_t size)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < size; i++)
        sum += i % 2 ? bytes[i] : bytes[i] << 8;
    return sum;
}

static uint16_t checksum(uint32_t sum)
{
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return htons(~sum);
}

long ping_send(struct udp_socket *socket, const struct net_address *destination, struct message *message)
{
    struct socket *base = &socket->inet.base;
    struct net_address source = inet_source_for(&socket->inet, destination);
    bool is_ipv4 = base->family == AF_INET;
    size_t size = guest_io_left(message->io);
    uint8_t *bytes = net_scratch(base->net);
    struct echo_header header;

    if (!bytes)
        return -ENOMEM;
    if (size < sizeof(header) || net_address_is_ipv4(destination) != is_ipv4)
        return -EINVAL;
    if (guest_io_get(message->io, bytes, size) != (long)size)
        return -EFAULT;
    memcpy(&header, bytes, sizeof(header));
    if (header.type != (is_ipv4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST) || header.code != 0)
        return -EINVAL;
    if (!interfaces_own(&base->net->interfaces, destination))
        return -ENETUNREACH;

    header.type = is_ipv4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY;
    header.identifier = htons(socket->inet.local.port);
    header.checksum = 0;
    uint32_t sum = sum_words((uint8_t *)&header, sizeof(header));
    sum += sum_words(bytes + sizeof(header), size - sizeof(header));
    if (!is_ipv4)
        sum += sum_words(source.bytes, sizeof(source.bytes)) +
               sum_words(destination->bytes, sizeof(destination->bytes)) + size + IPPROTO_ICMPV6;
    header.checksum = checksum(sum);
    memcpy(bytes, &header, sizeof(header));
    udp_deliver(socket, &(struct net_endpoint){ .address = *destination }, &source, bytes, size);
    return (long)size;
}

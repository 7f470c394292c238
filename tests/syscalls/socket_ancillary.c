/* Control messages that set and report a datagram's source address and header fields. */
#include <string.h>

#include "tests/syscalls/support/sockets.h"

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static long send_with(int fd, int level, int type, const void *value, size_t size)
{
    union control control = { .header = { CMSG_LEN(size), level, type } };
    struct iovec part = { "x", 1 };

    memcpy(control.bytes + CMSG_LEN(0), value, size);
    return sendmsg(fd,
                   &(struct msghdr){
                       .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(size) },
                   0);
}

/* The next datagram must bring one control message, of this kind. Gives its value's first byte. */
static int receive_byte(int fd, int level, int type)
{
    union control control = { 0 };
    struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

    OK(recvmsg(fd, &message, 0));
    assert_int_equal(control.header.cmsg_level, level);
    assert_int_equal(control.header.cmsg_type, type);
    return (uint8_t)control.bytes[CMSG_LEN(0)];
}

static void assert_field_is_carried(int family, int level, int type, int reporting_option)
{
    int receiver = bound_socket(SOCK_DGRAM, loopback(family, 0));
    int sender = connected_socket(SOCK_DGRAM, name_of(receiver));

    set_option(receiver, level, reporting_option, 1);
    FAILS(EINVAL, send_with(sender, level, type, &(int){ 256 }, sizeof(int)));
    FAILS(EINVAL, send_with(sender, level, type, &(short){ 8 }, sizeof(short)));
    OK(send_with(sender, level, type, &(int){ 40 }, sizeof(int)));
    assert_int_equal(receive_byte(receiver, level, type), 40);
}

static void ipv4_header_fields_are_carried(void **state)
{
    assert_field_is_carried(AF_INET, SOL_IP, IP_TTL, IP_RECVTTL);
    assert_field_is_carried(AF_INET, SOL_IP, IP_TOS, IP_RECVTOS);
}

static void ipv6_header_fields_are_carried(void **state)
{
    need_ipv6();
    assert_field_is_carried(AF_INET6, SOL_IPV6, IPV6_HOPLIMIT, IPV6_RECVHOPLIMIT);
    assert_field_is_carried(AF_INET6, SOL_IPV6, IPV6_TCLASS, IPV6_RECVTCLASS);
}

static void packet_info_chooses_the_source(void **state)
{
    const struct in_pktinfo info = { .ipi_spec_dst = { htonl(INADDR_LOOPBACK + 4) } };
    int receiver = bound_socket(SOCK_DGRAM, loopback(AF_INET, 0));
    int sender = connected_socket(SOCK_DGRAM, name_of(receiver));
    struct address from = { .length = sizeof(from.ipv4) };

    FAILS(EINVAL, send_with(sender, SOL_IP, IP_PKTINFO, &info, sizeof(info) - 1));
    FAILS(EINVAL, send_with(sender, SOL_IP, 999, &info, sizeof(info)));
    OK(send_with(sender, SOL_IP, IP_PKTINFO, &info, sizeof(info)));
    OK(recvfrom(receiver, NULL, 0, 0, &from.any, &from.length));
    assert_int_equal(from.ipv4.sin_addr.s_addr, info.ipi_spec_dst.s_addr);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ipv4_header_fields_are_carried),
        TEST(ipv6_header_fields_are_carried),
        TEST(packet_info_chooses_the_source),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

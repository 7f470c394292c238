/* UDP on loopback, and the calls that list interfaces. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "tests/syscalls/support/sockets.h"

static int new_receiver(void)
{
    return bound_socket(SOCK_DGRAM, loopback(AF_INET, 0));
}

static long send_to(int fd, const void *bytes, size_t size, struct address to)
{
    return sendto(fd, bytes, size, 0, &to.any, to.length);
}

static void datagram_arrives_whole_with_its_sender(void **state)
{
    static char large[65508];
    int receiver = new_receiver(), sender = socket(AF_INET, SOCK_DGRAM, 0), queued;
    struct address from = { .length = sizeof(from.ipv6) };

    FAILS(EDESTADDRREQ, send(sender, "x", 1, 0));
    FAILS(EINVAL, send_to(sender, "x", 1, loopback(AF_INET, 0)));
    FAILS(EMSGSIZE, send_to(sender, large, sizeof(large), name_of(receiver)));
    FAILS(EOPNOTSUPP, listen(sender, 1));
    OK(send_to(sender, large, sizeof(large) - 1, name_of(receiver)));
    OK(send_to(sender, "next", 4, name_of(receiver)));
    await_event(receiver, POLLIN);
    OK(ioctl(receiver, FIONREAD, &queued));
    assert_int_equal(queued, sizeof(large) - 1);
    assert_int_equal(recvfrom(receiver, large, 10, 0, &from.any, &from.length), 10);
    assert_same_address(from, loopback(AF_INET, port_of(sender)));
    expect_text(receiver, "next", 0);
}

static void connected_socket_hears_only_its_peer(void **state)
{
    int peer = new_receiver(), stranger = new_receiver(), fd = new_receiver();

    OK(connect_to(fd, name_of(peer)));
    OK(send_to(stranger, "stranger", 8, name_of(fd)));
    OK(send_to(peer, "peer", 4, name_of(fd)));
    expect_text(fd, "peer", 0);
    OK(connect_to(fd, (struct address){ .length = sizeof(struct sockaddr) }));
    FAILS(ENOTCONN, getpeername(fd, &(struct sockaddr){ 0 }, &(socklen_t){ 16 }));
}

static void closed_port_is_reported_to_a_connected_sender(void **state)
{
    int deaf = new_receiver();

    /* Connected to itself, it holds the port and takes nothing. */
    OK(connect_to(deaf, name_of(deaf)));
    int fd = connected_socket(SOCK_DGRAM, name_of(deaf));
    send_text(fd, "x");
    await_event(fd, POLLERR);
    FAILS(ECONNREFUSED, recv(fd, &(char){ 0 }, 1, 0));
    FAILS(EAGAIN, recv(fd, &(char){ 0 }, 1, MSG_DONTWAIT));
}

static void full_buffer_drops_datagrams_and_never_blocks(void **state)
{
    int receiver = new_receiver(), sender = connected_socket(SOCK_DGRAM, name_of(receiver)), received = 0;

    set_option(receiver, SOL_SOCKET, SO_RCVBUF, 4096);
    for (int i = 0; i < 200; i++)
        send_text(sender, "datagram");
    await_event(receiver, POLLIN);
    while (recv(receiver, &(char){ 0 }, 1, MSG_DONTWAIT) == 1)
        received++;
    assert_in_range(received, 1, 100);
}

static void control_messages_tell_the_destination_and_time(void **state)
{
    struct address any = { .ipv4.sin_family = AF_INET, .length = sizeof(any.ipv4) };
    int receiver = bound_socket(SOCK_DGRAM, any);
    struct address to = loopback(AF_INET, port_of(receiver));
    uint64_t control[32];
    struct msghdr message = { .msg_control = control, .msg_controllen = sizeof(control) };
    struct in_pktinfo info;

    set_option(receiver, IPPROTO_IP, IP_PKTINFO, 1);
    set_option(receiver, SOL_SOCKET, SO_TIMESTAMP, 1);
    to.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 8);
    OK(send_to(new_receiver(), "x", 1, to));
    assert_int_equal(recvmsg(receiver, &message, 0), 0);
    assert_int_equal(message.msg_flags, MSG_TRUNC);
    struct cmsghdr *item = CMSG_FIRSTHDR(&message);
    assert_int_equal(item->cmsg_type, SCM_TIMESTAMP);
    item = CMSG_NXTHDR(&message, item);
    assert_int_equal(item->cmsg_type, IP_PKTINFO);
    memcpy(&info, CMSG_DATA(item), sizeof(info));
    assert_int_equal(info.ipi_addr.s_addr, to.ipv4.sin_addr.s_addr);
    assert_int_equal(info.ipi_ifindex, if_nametoindex("lo"));
}

static void ipv6_socket_talks_to_both_families(void **state)
{
    need_ipv6();
    int old = new_receiver(), new = bound_socket(SOCK_DGRAM, loopback(AF_INET6, 0));
    int dual = socket(AF_INET6, SOCK_DGRAM, 0);

    OK(send_to(dual, "four", 4, name_of(old)));
    OK(send_to(dual, "six", 3, name_of(new)));
    expect_text(old, "four", 0);
    expect_text(new, "six", 0);
    OK(send_to(old, "back", 4, loopback(AF_INET, port_of(dual))));
    expect_text(dual, "back", 0);
}

static void loopback_is_listed_by_netlink_and_ioctl(void **state)
{
    struct ifreq request = { .ifr_name = "lo" };
    int fd = socket(AF_INET, SOCK_DGRAM, 0), found = 0;
    struct address expected = loopback(AF_INET, 0);
    struct ifaddrs *list;

    OK(getifaddrs(&list));
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        found += entry->ifa_addr && entry->ifa_flags & IFF_LOOPBACK && strcmp(entry->ifa_name, "lo") == 0 &&
                 memcmp(entry->ifa_addr, &expected, expected.length) == 0;
    freeifaddrs(list);
    assert_int_equal(found, 1);
    OK(ioctl(fd, SIOCGIFADDR, &request));
    assert_memory_equal(&request.ifr_addr, &expected, expected.length);
    FAILS(ENODEV, ioctl(fd, SIOCGIFFLAGS, &(struct ifreq){ .ifr_name = "absent0" }));
    request.ifr_data = (char *)&(struct ethtool_cmd){ .cmd = ETHTOOL_GSET };
    FAILS(EOPNOTSUPP, ioctl(fd, SIOCETHTOOL, &request));
    socklen_t length = sizeof(request.ifr_name);
    OK(getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, request.ifr_name, &length));
    assert_int_equal(length, 0);
    FAILS(ENOTTY, ioctl(fd, TIOCGWINSZ, &request));
}

static int netlink_error_for(uint16_t type, int index, uint32_t length)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
    } request = { { length, type, NLM_F_REQUEST, 42, 0 }, { .ifi_index = index } };
    struct {
        struct nlmsghdr header;
        struct nlmsgerr report;
    } answer;
    int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));

    assert_int_equal(send(fd, &request, sizeof(request), 0), sizeof(request));
    if (recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) < 0)
        return 0;
    assert_int_equal(answer.header.nlmsg_type, NLMSG_ERROR);
    assert_int_equal(answer.header.nlmsg_seq, 42);
    return -answer.report.error;
}

static void malformed_netlink_requests_get_errors(void **state)
{
    uint32_t whole = NLMSG_LENGTH(sizeof(struct ifinfomsg));

    assert_int_equal(netlink_error_for(RTM_GETLINK, 99999, whole), ENODEV);
    assert_int_equal(netlink_error_for(RTM_GETLINK, 0, whole), EINVAL);
    assert_int_equal(netlink_error_for(RTM_GETLINK, 1, NLMSG_LENGTH(4)), EINVAL);
    assert_int_equal(netlink_error_for(60000, 1, whole), EOPNOTSUPP);
    assert_int_equal(netlink_error_for(RTM_GETLINK, 1, whole + 100), 0);
}

static void netlink_tells_its_groups(void **state)
{
    int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
    uint32_t groups[4] = { 0 };
    socklen_t size = 0;

    set_option(fd, SOL_NETLINK, NETLINK_PKTINFO, 1);
    set_option(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, RTNLGRP_IPV4_IFADDR);
    OK(getsockopt(fd, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, NULL, &size));
    assert_in_range(size, sizeof(groups[0]), sizeof(groups));
    OK(getsockopt(fd, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, groups, &size));
    assert_int_equal(groups[0], RTMGRP_IPV4_IFADDR);
}

static void loopback_answers_a_ping(void **state)
{
    struct icmphdr request = { .type = ICMP_ECHO, .un.echo.sequence = htons(7) }, reply;
    int fd = socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP);

    if (fd < 0 && !in_sandbox())
        skip();
    FAILS(EINVAL, send_to(fd, &request, sizeof(request) - 1, loopback(AF_INET, 0)));
    FAILS(EINVAL, send_to(fd, &(struct icmphdr){ .type = ICMP_TIMESTAMP }, sizeof(request), loopback(AF_INET, 0)));
    OK(send_to(fd, &request, sizeof(request), loopback(AF_INET, 0)));
    assert_int_equal(recv(fd, &reply, sizeof(reply), 0), sizeof(reply));
    assert_int_equal(reply.type, ICMP_ECHOREPLY);
    assert_int_equal(ntohs(reply.un.echo.id), port_of(fd));
    assert_int_equal(ntohs(reply.un.echo.sequence), 7);
    assert_int_equal((ntohs(reply.checksum) + port_of(fd) + 7) % UINT16_MAX, 0);
}

static void parts_sent_with_more_make_one_datagram(void **state)
{
    static char large[65507];
    int receiver = new_receiver(), sender = new_receiver();
    struct address to = name_of(receiver);

    assert_int_equal(sendto(sender, "one ", 4, MSG_MORE, &to.any, to.length), 4);
    assert_int_equal(send(sender, "two ", 4, MSG_MORE), 4);
    FAILS(EAGAIN, recv(receiver, large, 1, MSG_DONTWAIT));
    assert_int_equal(send(sender, "three", 5, 0), 5);
    expect_text(receiver, "one two three", 0);

    OK(sendto(sender, "lost", 4, MSG_MORE, &to.any, to.length));
    FAILS(EMSGSIZE, send(sender, large, sizeof(large), 0));
    OK(send_to(sender, "next", 4, to));
    expect_text(receiver, "next", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(datagram_arrives_whole_with_its_sender),
        TEST(connected_socket_hears_only_its_peer),
        TEST(closed_port_is_reported_to_a_connected_sender),
        TEST(full_buffer_drops_datagrams_and_never_blocks),
        TEST(control_messages_tell_the_destination_and_time),
        TEST(ipv6_socket_talks_to_both_families),
        TEST(loopback_is_listed_by_netlink_and_ioctl),
        TEST(malformed_netlink_requests_get_errors),
        TEST(netlink_tells_its_groups),
        TEST(loopback_answers_a_ping),
        TEST(parts_sent_with_more_make_one_datagram),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

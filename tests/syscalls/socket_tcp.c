/* TCP on loopback. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/syscalls/support/sockets.h"

struct connection {
    int client, server;
};

static int new_listener(void)
{
    return listening_socket(SOCK_STREAM, loopback(AF_INET, 0));
}

static struct connection new_connection(void)
{
    int listener = new_listener();
    int client = connected_socket(SOCK_STREAM, name_of(listener));
    int server = OK(accept(listener, NULL, NULL));

    close(listener);
    return (struct connection){ client, server };
}

static void both_ends_agree_on_addresses_and_bytes(void **state)
{
    struct connection ends = new_connection();

    assert_same_address(name_of(ends.client), peer_of(ends.server));
    assert_same_address(name_of(ends.server), peer_of(ends.client));
    FAILS(EISCONN, connect_to(ends.client, peer_of(ends.client)));
    FAILS(EINVAL, listen(ends.client, 1));
    assert_carries_bulk(ends.client, ends.server);
}

static void fresh_socket_is_not_connected(void **state)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct address short_one = loopback(AF_INET, 1);

    assert_int_equal(events_of(fd), POLLOUT | POLLHUP);
    assert_int_equal(port_of(fd), 0);
    FAILS(ENOTCONN, recv(fd, &(char){ 0 }, 1, 0));
    FAILS(EPIPE, send(fd, "x", 1, MSG_NOSIGNAL));
    FAILS(EINVAL, accept(fd, NULL, NULL));
    FAILS(EAFNOSUPPORT, connect_to(fd, loopback(AF_INET6, 1)));
    short_one.length = 8;
    FAILS(EINVAL, connect_to(fd, short_one));
    FAILS(EFAULT, bind(fd, (void *)8, sizeof(struct sockaddr_in)));
    FAILS(ENOTCONN, shutdown(fd, SHUT_RDWR));
    FAILS(EPROTONOSUPPORT, socket(AF_INET, SOCK_STREAM, IPPROTO_UDP));
}

static void nonblocking_connect_reports_through_poll_and_so_error(void **state)
{
    int closed = bound_socket(SOCK_STREAM, loopback(AF_INET, 0));
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    FAILS(ECONNREFUSED, connect_to(socket(AF_INET, SOCK_STREAM, 0), name_of(closed)));
    FAILS(EINPROGRESS, connect_to(fd, name_of(closed)));
    await_event(fd, POLLERR);
    assert_int_equal(option_of(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
    assert_int_equal(option_of(fd, SOL_SOCKET, SO_ERROR), 0);
    FAILS(ECONNABORTED, connect_to(fd, name_of(closed)));

    OK(listen(closed, 1));
    FAILS(EINPROGRESS, connect_to(fd, name_of(closed)));
    await_event(fd, POLLOUT);
    OK(connect_to(fd, name_of(closed)));
    FAILS(EISCONN, connect_to(fd, name_of(closed)));
}

static void full_backlog_delays_a_connection(void **state)
{
    int listener = bound_socket(SOCK_STREAM, loopback(AF_INET, 0));
    int late = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    OK(listen(listener, 0));
    connected_socket(SOCK_STREAM, name_of(listener));
    await_event(listener, POLLIN);
    FAILS(EINPROGRESS, connect_to(late, name_of(listener)));
    FAILS(EALREADY, connect_to(late, name_of(listener)));
    assert_int_equal(events_of(late), 0);
    OK(accept(listener, NULL, NULL));
    await_event(late, POLLOUT);
    assert_same_address(peer_of(late), name_of(listener));
}

static void port_is_shared_only_by_agreement(void **state)
{
    int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
    struct address foreign = loopback(AF_INET, 0);

    set_option(first, SOL_SOCKET, SO_REUSEADDR, 1);
    OK(bind_to(first, loopback(AF_INET, 0)));
    FAILS(EINVAL, bind_to(first, loopback(AF_INET, 0)));
    FAILS(EADDRINUSE, bind_to(second, name_of(first)));
    set_option(second, SOL_SOCKET, SO_REUSEADDR, 1);
    OK(bind_to(second, name_of(first)));
    OK(listen(first, 1));
    FAILS(EADDRINUSE, listen(second, 1));
    inet_pton(AF_INET, "192.0.2.77", &foreign.ipv4.sin_addr);
    FAILS(EADDRNOTAVAIL, bind_to(socket(AF_INET, SOCK_STREAM, 0), foreign));
}

static void so_reuseport_spreads_connections(void **state)
{
    int listeners[2];

    for (int i = 0; i < 2; i++) {
        listeners[i] = socket(AF_INET, SOCK_STREAM, 0);
        set_option(listeners[i], SOL_SOCKET, SO_REUSEPORT, 1);
        OK(bind_to(listeners[i], loopback(AF_INET, i ? port_of(listeners[0]) : 0)));
        OK(listen(listeners[i], 64));
    }
    for (int i = 0; i < 40; i++)
        close(connected_socket(SOCK_STREAM, name_of(listeners[0])));
    await_event(listeners[0], POLLIN);
    await_event(listeners[1], POLLIN);
}

static void dual_stack_listener_sees_ipv4_as_mapped(void **state)
{
    struct address any = { .ipv6.sin6_family = AF_INET6, .length = sizeof(any.ipv6) };

    need_ipv6();
    int dual = socket(AF_INET6, SOCK_STREAM, 0), only = socket(AF_INET6, SOCK_STREAM, 0);
    set_option(dual, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    OK(bind_to(dual, any));
    OK(listen(dual, 4));
    FAILS(EINVAL, setsockopt(dual, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int)));
    FAILS(EADDRINUSE, bind_to(socket(AF_INET, SOCK_STREAM, 0), loopback(AF_INET, port_of(dual))));
    connected_socket(SOCK_STREAM, loopback(AF_INET, port_of(dual)));
    struct address peer = peer_of(accept(dual, NULL, NULL));
    assert_true(IN6_IS_ADDR_V4MAPPED(&peer.ipv6.sin6_addr));

    int closed = bound_socket(SOCK_STREAM, loopback(AF_INET, 0));
    any.ipv6.sin6_port = htons(port_of(closed));
    set_option(only, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    OK(bind_to(only, any));
    OK(listen(only, 4));
    FAILS(ECONNREFUSED, connect_to(socket(AF_INET, SOCK_STREAM, 0), name_of(closed)));
    connected_socket(SOCK_STREAM, loopback(AF_INET6, port_of(only)));
}

static void half_close_leaves_the_other_direction_open(void **state)
{
    struct connection ends = new_connection();

    send_text(ends.client, "request");
    OK(shutdown(ends.client, SHUT_WR));
    await_event(ends.server, POLLRDHUP);
    assert_int_equal(events_of(ends.server), POLLIN | POLLOUT | POLLRDHUP);
    expect_text(ends.server, "request", MSG_PEEK | MSG_WAITALL);
    expect_text(ends.server, "request", MSG_WAITALL);
    FAILS(EPIPE, send(ends.client, "x", 1, MSG_NOSIGNAL));
    send_text(ends.server, "reply");
    close(ends.server);
    await_event(ends.client, POLLHUP);
    expect_text(ends.client, "reply", 0);
    expect_text(ends.client, "", 0);
}

static void abrupt_close_is_a_reset(void **state)
{
    struct connection unread = new_connection(), lingering = new_connection();
    int listener = new_listener(), unaccepted = connected_socket(SOCK_STREAM, name_of(listener));

    send_text(unread.client, "unread");
    await_event(unread.server, POLLIN);
    close(unread.server);
    FAILS(ECONNRESET, recv(unread.client, &(char){ 0 }, 1, 0));
    FAILS(EPIPE, send(unread.client, "x", 1, MSG_NOSIGNAL));

    OK(setsockopt(lingering.server, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger)));
    close(lingering.server);
    await_event(lingering.client, POLLERR);
    FAILS(ECONNRESET, send(lingering.client, "x", 1, MSG_NOSIGNAL));
    FAILS(ENOTCONN, getpeername(lingering.client, &(struct sockaddr){ 0 }, &(socklen_t){ 16 }));

    await_event(listener, POLLIN);
    close(listener);
    FAILS(ECONNRESET, recv(unaccepted, &(char){ 0 }, 1, 0));
}

static void first_write_after_the_peer_closed_succeeds(void **state)
{
    struct connection ends = new_connection();

    close(ends.server);
    await_event(ends.client, POLLRDHUP);
    send_text(ends.client, "x");
    await_event(ends.client, POLLHUP);
    FAILS(EPIPE, send(ends.client, "x", 1, MSG_NOSIGNAL));
}

static void edge_triggered_epoll_reports_each_arrival_and_new_room(void **state)
{
    static char sink[1 << 16];
    struct connection ends = new_connection();
    struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLET };
    int epoll = OK(epoll_create1(0));

    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends.server, &event));
    assert_int_equal(epoll_wait(epoll, &event, 1, 0), 1);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(epoll_wait(epoll, &event, 1, 0), 0);
        send_text(ends.client, "x");
        assert_int_equal(epoll_wait(epoll, &event, 1, 30000), 1);
        assert_true(event.events & EPOLLIN);
    }
    for (size_t left = fill(ends.server); left > 0;)
        left -= OK(read(ends.client, sink, sizeof(sink)));
    assert_int_equal(epoll_wait(epoll, &event, 1, 30000), 1);
    assert_true(event.events & EPOLLOUT);
}

static void ignore(int signo)
{
}

static void be_interrupted(void *argument)
{
    const struct timeval minute = { .tv_sec = 60 }, tick = { .tv_usec = 2000 };

    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_RESTART }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
    REQUIRE(setsockopt(*(int *)argument, SOL_SOCKET, SO_RCVTIMEO, &minute, sizeof(minute)) == 0);
    REQUIRE(read(*(int *)argument, &(char){ 0 }, 1) == -1 && errno == EINTR);
}

static void time_outs_end_waits_and_forbid_restarts(void **state)
{
    const struct timeval brief = { .tv_usec = 20000 }, malformed = { .tv_usec = 1000000 };
    struct connection ends = new_connection();
    int listener = new_listener();
    struct timeval stored;

    FAILS(EDOM, setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &malformed, sizeof(malformed)));
    OK(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
    OK(getsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &stored, &(socklen_t){ sizeof(stored) }));
    assert_int_equal(stored.tv_usec, brief.tv_usec);
    FAILS(EAGAIN, accept(listener, NULL, NULL));
    OK(setsockopt(ends.server, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
    send_text(ends.client, "part");
    await_event(ends.server, POLLIN);
    expect_text(ends.server, "part", MSG_WAITALL);
    FAILS(EAGAIN, read(ends.server, &(char){ 0 }, 1));
    in_child(be_interrupted, &ends.server);
}

static void urgent_byte_travels_beside_the_stream(void **state)
{
    struct connection ends = new_connection();

    FAILS(EINVAL, recv(ends.server, &(char){ 0 }, 1, MSG_OOB));
    assert_int_equal(send(ends.client, "ab!", 3, MSG_OOB), 3);
    send_text(ends.client, "cd");
    await_event(ends.server, POLLPRI);
    assert_int_equal(sockatmark(ends.server), 0);
    expect_text(ends.server, "ab", 0);
    assert_int_equal(sockatmark(ends.server), 1);
    expect_text(ends.server, "!", MSG_OOB);
    expect_text(ends.server, "cd", 0);
}

static void options_read_back_and_are_inherited(void **state)
{
    int listener = new_listener();
    struct tcp_info info;

    set_option(listener, IPPROTO_TCP, TCP_NODELAY, 5);
    set_option(listener, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(listener, SOL_SOCKET, SO_SNDBUF, 30000);
    FAILS(EINVAL, setsockopt(listener, IPPROTO_TCP, TCP_KEEPCNT, &(int){ 0 }, sizeof(int)));
    FAILS(EINVAL, setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, 1));
    FAILS(ENOPROTOOPT, setsockopt(listener, SOL_SOCKET, 9999, &(int){ 1 }, sizeof(int)));
    FAILS(ENOPROTOOPT, setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int)));
    assert_int_equal(option_of(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
    FAILS(EINVAL, ioctl(listener, FIONREAD, &(int){ 0 }));

    connected_socket(SOCK_STREAM, name_of(listener));
    int server = OK(accept(listener, NULL, NULL));
    assert_int_equal(option_of(server, IPPROTO_TCP, TCP_NODELAY), 1);
    assert_int_equal(option_of(server, IPPROTO_TCP, TCP_KEEPIDLE), 30);
    assert_int_equal(option_of(server, SOL_SOCKET, SO_SNDBUF), 60000);
    assert_int_equal(option_of(server, SOL_SOCKET, SO_PROTOCOL), IPPROTO_TCP);
    OK(getsockopt(server, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
    assert_int_equal(info.tcpi_state, TCP_ESTABLISHED);
}

static void short_buffer_gets_a_cut_address_and_the_whole_length(void **state)
{
    uint8_t bytes[8] = { 0 };
    socklen_t length = 4;
    int listener = new_listener();

    OK(getsockname(listener, (struct sockaddr *)bytes, &length));
    assert_int_equal(length, sizeof(struct sockaddr_in));
    assert_int_equal(bytes[2] << 8 | bytes[3], port_of(listener));
    assert_int_equal(bytes[4], 0);
    FAILS(EINVAL, getsockname(listener, (struct sockaddr *)bytes, &(socklen_t){ -1 }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(both_ends_agree_on_addresses_and_bytes),
        TEST(fresh_socket_is_not_connected),
        TEST(nonblocking_connect_reports_through_poll_and_so_error),
        TEST(full_backlog_delays_a_connection),
        TEST(port_is_shared_only_by_agreement),
        TEST(so_reuseport_spreads_connections),
        TEST(dual_stack_listener_sees_ipv4_as_mapped),
        TEST(half_close_leaves_the_other_direction_open),
        TEST(abrupt_close_is_a_reset),
        TEST(first_write_after_the_peer_closed_succeeds),
        TEST(edge_triggered_epoll_reports_each_arrival_and_new_room),
        TEST(time_outs_end_waits_and_forbid_restarts),
        TEST(urgent_byte_travels_beside_the_stream),
        TEST(options_read_back_and_are_inherited),
        TEST(short_buffer_gets_a_cut_address_and_the_whole_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Unix sockets: names, connections, datagrams, descriptors and credentials. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/sockets.h"

struct pair {
    int a, b;
};

union control {
    struct cmsghdr header;
    char bytes[256];
};

static struct pair pair_of(int type)
{
    int fds[2];

    OK(socketpair(AF_UNIX, type, 0, fds));
    return (struct pair){ fds[0], fds[1] };
}

static long send_control(int fd, const char *text, int type, const void *data, size_t size)
{
    union control control = { .header = { CMSG_LEN(size), SOL_SOCKET, type } };
    struct iovec part = { (void *)text, strlen(text) };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(size)
    };

    memcpy(control.bytes + CMSG_LEN(0), data, size);
    return sendmsg(fd, &message, 0);
}

static void send_fd(int socket, const char *text, int fd)
{
    OK(send_control(socket, text, SCM_RIGHTS, &fd, sizeof(fd)));
}

/* Receives `text` with one control message of `size` bytes. Returns the flags. */
static int expect_control(int fd, const char *text, int flags, void *data, size_t size)
{
    union control control;
    char received[32] = "";
    struct iovec part = { received, sizeof(received) - 1 };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(size)
    };

    OK(recvmsg(fd, &message, flags));
    assert_string_equal(received, text);
    assert_int_equal(control.header.cmsg_len, CMSG_LEN(size));
    memcpy(data, control.bytes + CMSG_LEN(0), size);
    return message.msg_flags;
}

static void creation_checks_its_arguments(void **state)
{
    int fds[2];

    FAILS(EAFNOSUPPORT, socket(1000, SOCK_STREAM, 0));
    FAILS(EINVAL, socket(AF_UNIX, SOCK_STREAM | 0x100, 0));
    FAILS(EPROTONOSUPPORT, socket(AF_UNIX, SOCK_STREAM, IPPROTO_TCP));
    FAILS(ESOCKTNOSUPPORT, socket(AF_UNIX, SOCK_RDM, 0));
    FAILS(EOPNOTSUPP, socketpair(AF_INET, SOCK_STREAM, 0, fds));
    FAILS(EFAULT, socketpair(AF_UNIX, SOCK_STREAM, 0, NULL));
    FAILS(ENOTSOCK, listen(open(".", O_RDONLY), 1));
    FAILS(EBADF, shutdown(-1, SHUT_RD));

    struct pair pair = pair_of(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct stat status;
    assert_int_equal(fcntl(pair.b, F_GETFL), O_RDWR | O_NONBLOCK);
    assert_int_equal(fcntl(pair.b, F_GETFD), FD_CLOEXEC);
    OK(fstat(pair.a, &status));
    assert_true(S_ISSOCK(status.st_mode) && status.st_uid == geteuid());
    FAILS(ESPIPE, lseek(pair.a, 0, SEEK_SET));
}

static void stream_joins_writes_and_can_be_peeked(void **state)
{
    struct pair pair = pair_of(SOCK_STREAM);
    int queued;

    send_text(pair.a, "one ");
    send_text(pair.a, "two");
    OK(ioctl(pair.b, FIONREAD, &queued));
    assert_int_equal(queued, 7);
    expect_text(pair.b, "one two", MSG_PEEK);
    FAILS(EFAULT, recv(pair.b, (void *)8, 7, 0));
    expect_text(pair.b, "one two", 0);
    FAILS(EAGAIN, recv(pair.b, &queued, 1, MSG_DONTWAIT));
    assert_carries_bulk(pair.a, pair.b);
}

static void full_stream_is_writable_again_once_drained(void **state)
{
    static char sink[1 << 20];
    struct pair pair = pair_of(SOCK_STREAM);
    size_t queued = fill(pair.a);

    assert_int_equal(events_of(pair.a), 0);
    assert_int_equal(recv(pair.b, sink, queued, MSG_WAITALL), queued);
    assert_int_equal(events_of(pair.a), POLLOUT);
}

static void write_to_closed_peer(void *argument)
{
    REQUIRE(write(*(int *)argument, "x", 1) < 0);
}

static void closing_gives_eof_sigpipe_or_a_reset(void **state)
{
    struct pair pair = pair_of(SOCK_STREAM);

    send_text(pair.a, "last");
    close(pair.a);
    assert_int_equal(events_of(pair.b), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
    expect_text(pair.b, "last", 0);
    expect_text(pair.b, "", 0);
    FAILS(EPIPE, send(pair.b, "x", 1, MSG_NOSIGNAL));
    assert_int_equal(WTERMSIG(wait_for(start_child(write_to_closed_peer, &pair.b))), SIGPIPE);

    pair = pair_of(SOCK_STREAM);
    send_text(pair.b, "unread");
    close(pair.a);
    FAILS(ECONNRESET, recv(pair.b, &(char){ 0 }, 1, 0));
    expect_text(pair.b, "", 0);
}

static void shutdown_ends_one_direction(void **state)
{
    struct pair pair = pair_of(SOCK_STREAM);

    FAILS(EINVAL, shutdown(pair.a, 7));
    OK(shutdown(pair.a, SHUT_WR));
    assert_int_equal(events_of(pair.b), POLLIN | POLLOUT | POLLRDHUP);
    expect_text(pair.b, "", 0);
    send_text(pair.b, "back");
    expect_text(pair.a, "back", 0);
    OK(shutdown(pair.a, SHUT_RD));
    FAILS(EPIPE, send(pair.b, "x", 1, MSG_NOSIGNAL));
}

static void named_socket_is_found_by_its_inode(void **state)
{
    int listener = listening_socket(SOCK_STREAM, unix_address("first"));
    int spare = socket(AF_UNIX, SOCK_STREAM, 0);
    struct address peer = { .length = sizeof(peer.local) };

    FAILS(EADDRINUSE, bind_to(spare, unix_address("first")));
    OK(rename("first", "second"));
    FAILS(ENOENT, connect_to(spare, unix_address("first")));
    FAILS(EPROTOTYPE, connect_to(socket(AF_UNIX, SOCK_DGRAM, 0), unix_address("second")));
    FAILS(ENXIO, open("second", O_RDWR));
    int client = connected_socket(SOCK_STREAM, unix_address("second"));
    FAILS(EISCONN, connect_to(client, unix_address("second")));
    int server = OK(accept(listener, &peer.any, &peer.length));
    assert_int_equal(peer.length, sizeof(sa_family_t));
    assert_same_address(peer_of(client), unix_address("first"));
    assert_same_address(name_of(server), unix_address("first"));
    close(listener);
    FAILS(ECONNREFUSED, connect_to(spare, unix_address("second")));
}

static void abstract_and_automatic_names_end_with_their_socket(void **state)
{
    struct address name = unix_address("@name"),
                   automatic = { .any.sa_family = AF_UNIX, .length = sizeof(sa_family_t) };
    int fd = listening_socket(SOCK_STREAM, name);

    FAILS(EADDRINUSE, bind_to(socket(AF_UNIX, SOCK_STREAM, 0), name));
    FAILS(EINVAL, bind_to(fd, unix_address("@other")));
    close(fd);
    FAILS(ECONNREFUSED, connect_to(socket(AF_UNIX, SOCK_STREAM, 0), name));
    assert_same_address(name_of(bound_socket(SOCK_STREAM, name)), name);
    assert_int_equal(name_of(bound_socket(SOCK_DGRAM, automatic)).length, sizeof(sa_family_t) + 6);
}

static void unconnected_stream_refuses_everything(void **state)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    assert_int_equal(events_of(fd), POLLOUT | POLLHUP);
    FAILS(ENOTCONN, send(fd, "x", 1, 0));
    FAILS(EINVAL, recv(fd, &(char){ 0 }, 1, 0));
    FAILS(EINVAL, listen(fd, 1));
    FAILS(EINVAL, accept(fd, NULL, NULL));
    FAILS(ENOTCONN, getpeername(fd, &(struct sockaddr){ 0 }, &(socklen_t){ 16 }));
}

static void connect_in_child(void *argument)
{
    REQUIRE(connect_to(socket(AF_UNIX, SOCK_STREAM, 0), unix_address("door")) == 0);
}

static void full_backlog_holds_clients_back_and_closing_resets_them(void **state)
{
    int listener = bound_socket(SOCK_STREAM, unix_address("door"));

    OK(listen(listener, 0));
    connected_socket(SOCK_STREAM, unix_address("door"));
    FAILS(EAGAIN, connect_to(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), unix_address("door")));
    pid_t child = start_child(connect_in_child, NULL);
    OK(accept(listener, NULL, NULL));
    assert_int_equal(wait_for(child), 0);
    OK(accept4(listener, NULL, NULL, SOCK_CLOEXEC));

    int client = connected_socket(SOCK_STREAM, unix_address("door"));
    close(listener);
    FAILS(ECONNRESET, recv(client, &(char){ 0 }, 1, 0));
}

static void datagrams_keep_their_bounds_and_sender(void **state)
{
    struct address to = unix_address("to"), from = { .length = sizeof(from.local) };
    int receiver = bound_socket(SOCK_DGRAM, to), sender = bound_socket(SOCK_DGRAM, unix_address("from"));
    static char large[1 << 22];
    char two[2];

    FAILS(ENOTCONN, send(sender, "x", 1, 0));
    OK(sendto(sender, "truncated", 9, 0, &to.any, to.length));
    OK(connect_to(sender, to));
    send_text(sender, "");
    send_text(sender, "whole");
    FAILS(EMSGSIZE, send(sender, large, sizeof(large), 0));
    assert_int_equal(recvfrom(receiver, two, 2, MSG_TRUNC, &from.any, &from.length), 9);
    assert_same_address(from, unix_address("from"));
    expect_text(receiver, "", 0);
    expect_text(receiver, "whole", 0);

    FAILS(EPERM, connect_to(socket(AF_UNIX, SOCK_DGRAM, 0), unix_address("from")));
    close(receiver);
    FAILS(ECONNREFUSED, send(sender, "x", 1, 0));
    FAILS(ENOTCONN, send(sender, "x", 1, 0));
}

static void send_one_more(void *argument)
{
    REQUIRE(send(*(int *)argument, "more", 4, 0) == 4);
}

static void full_datagram_queue_holds_the_sender_back(void **state)
{
    struct pair pair = pair_of(SOCK_SEQPACKET);
    char byte;

    fill(pair.a);
    pid_t child = start_child(send_one_more, &pair.a);
    while (OK(recv(pair.b, &byte, 1, MSG_TRUNC)) != 4)
        continue;
    assert_int_equal(wait_for(child), 0);
    close(pair.a);
    expect_text(pair.b, "", MSG_DONTWAIT);
}

static void descriptors_outlive_their_sender_and_end_a_read(void **state)
{
    struct pair pair = pair_of(SOCK_STREAM), carried = pair_of(SOCK_STREAM);
    int peeked, received;

    send_text(pair.a, "a");
    send_fd(pair.a, "b", carried.a);
    send_text(pair.a, "c");
    close(carried.a);
    expect_control(pair.b, "ab", MSG_PEEK, &peeked, sizeof(peeked));
    expect_control(pair.b, "ab", MSG_CMSG_CLOEXEC, &received, sizeof(received));
    expect_text(pair.b, "c", 0);
    assert_int_equal(fcntl(received, F_GETFD), FD_CLOEXEC);
    send_text(peeked, "1");
    send_text(received, "2");
    close(peeked);
    close(received);
    expect_text(carried.b, "12", 0);
    expect_text(carried.b, "", 0);
}

static void descriptors_that_do_not_fit_are_closed(void **state)
{
    struct pair pair = pair_of(SOCK_DGRAM), first = pair_of(SOCK_STREAM), second = pair_of(SOCK_STREAM);
    int both[] = { first.a, second.a }, received;

    FAILS(EBADF, send_control(pair.a, "x", SCM_RIGHTS, &(int){ 9999 }, sizeof(int)));
    FAILS(EINVAL, send_control(pair.a, "x", 77, both, sizeof(both)));
    OK(send_control(pair.a, "x", SCM_RIGHTS, both, sizeof(both)));
    close(first.a);
    close(second.a);
    assert_true(expect_control(pair.b, "x", 0, &received, sizeof(received)) & MSG_CTRUNC);
    assert_false(events_of(first.b) & POLLHUP);
    assert_true(events_of(second.b) & POLLHUP);
}

static void cycle_of_sockets_is_collected_but_not_while_reachable(void **state)
{
    struct pair cycle = pair_of(SOCK_STREAM), kept = pair_of(SOCK_STREAM), witness = pair_of(SOCK_STREAM);
    struct pair inner = pair_of(SOCK_STREAM);
    int received;

    send_fd(inner.a, "self", inner.b);
    send_fd(kept.a, "inner", inner.b);
    close(inner.b);
    send_fd(cycle.a, "b", cycle.b);
    send_fd(cycle.a, "w", witness.a);
    close(witness.a);
    close(cycle.b);
    /* Linux collects only when other Unix sockets come and go. */
    for (int tries = 0; poll(&(struct pollfd){ .fd = witness.b }, 1, 50) == 0 && tries < 600; tries++)
        close(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_true(events_of(witness.b) & POLLHUP);
    expect_control(kept.b, "inner", 0, &received, sizeof(received));
    expect_text(received, "self", 0);
}

static void greet(void *argument)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    REQUIRE(connect_to(fd, unix_address("door")) == 0 && write(fd, "hi", 2) == 2);
}

static void each_side_learns_who_the_other_is(void **state)
{
    int listener = listening_socket(SOCK_STREAM, unix_address("door"));
    struct ucred peer, sender;

    set_option(listener, SOL_SOCKET, SO_PASSCRED, 1);
    struct ucred child = { start_child(greet, NULL), getuid(), getgid() };
    assert_int_equal(wait_for(child.pid), 0);
    int server = OK(accept(listener, NULL, NULL));
    OK(getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }));
    assert_memory_equal(&peer, &child, sizeof(child));
    expect_control(server, "hi", 0, &sender, sizeof(sender));
    assert_memory_equal(&sender, &child, sizeof(child));
}

static void only_root_may_claim_other_credentials(void **state)
{
    struct pair pair = pair_of(SOCK_DGRAM);
    struct ucred own = { getpid(), getuid(), getgid() }, other = { getpid(), getuid() + 1, getgid() };

    OK(send_control(pair.a, "x", SCM_CREDENTIALS, &own, sizeof(own)));
    FAILS(EINVAL, send_control(pair.a, "x", SCM_CREDENTIALS, &own, sizeof(int)));
    if (geteuid() != 0)
        FAILS(EPERM, send_control(pair.a, "x", SCM_CREDENTIALS, &other, sizeof(other)));
}

static void batches_move_one_datagram_each(void **state)
{
    struct pair pair = pair_of(SOCK_DGRAM);
    char texts[3][4] = { "a", "bb", "" };
    struct iovec parts[3] = { { texts[0], 1 }, { texts[1], 2 }, { texts[2], 3 } };
    struct mmsghdr batch[3] = { 0 };

    for (int i = 0; i < 3; i++)
        batch[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
    assert_int_equal(sendmmsg(pair.a, batch, 2, 0), 2);
    assert_int_equal(batch[1].msg_len, 2);
    memset(texts, 0, sizeof(texts));
    FAILS(EINVAL, recvmmsg(pair.b, batch, 3, 0, &(struct timespec){ .tv_nsec = -1 }));
    assert_int_equal(recvmmsg(pair.b, batch, 3, MSG_WAITFORONE, NULL), 2);
    assert_string_equal(texts[1], "bb");
    FAILS(EAGAIN, recvmmsg(pair.b, batch, 3, MSG_DONTWAIT, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(creation_checks_its_arguments),
        TEST(stream_joins_writes_and_can_be_peeked),
        TEST(full_stream_is_writable_again_once_drained),
        TEST(closing_gives_eof_sigpipe_or_a_reset),
        TEST(shutdown_ends_one_direction),
        TEST(named_socket_is_found_by_its_inode),
        TEST(abstract_and_automatic_names_end_with_their_socket),
        TEST(unconnected_stream_refuses_everything),
        TEST(full_backlog_holds_clients_back_and_closing_resets_them),
        TEST(datagrams_keep_their_bounds_and_sender),
        TEST(full_datagram_queue_holds_the_sender_back),
        TEST(descriptors_outlive_their_sender_and_end_a_read),
        TEST(descriptors_that_do_not_fit_are_closed),
        TEST(cycle_of_sockets_is_collected_but_not_while_reachable),
        TEST(each_side_learns_who_the_other_is),
        TEST(only_root_may_claim_other_credentials),
        TEST(batches_move_one_datagram_each),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

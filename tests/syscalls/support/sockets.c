#include "tests/syscalls/support/sockets.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BULK_BYTES (6 * 1024 * 1024 + 17)

struct address loopback(int family, uint16_t port)
{
    if (family == AF_INET)
        return (struct address){ .ipv4 = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, { 0 } },
                                 .length = sizeof(struct sockaddr_in) };
    return (struct address){ .ipv6 = { AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0 },
                             .length = sizeof(struct sockaddr_in6) };
}

struct address unix_address(const char *name)
{
    struct address address = { .local.sun_family = AF_UNIX, .length = offsetof(struct sockaddr_un, sun_path) };
    char *path = address.local.sun_path;

    if (name[0] == '@')
        address.length += 1 + snprintf(path + 1, sizeof(address.local.sun_path) - 1, "%s-%d", name + 1, getpid());
    else
        address.length += 1 + snprintf(path, sizeof(address.local.sun_path), "%s", name);
    return address;
}

struct address name_of(int fd)
{
    struct address address = { .length = sizeof(address.local) };

    OK(getsockname(fd, &address.any, &address.length));
    return address;
}

struct address peer_of(int fd)
{
    struct address address = { .length = sizeof(address.local) };

    OK(getpeername(fd, &address.any, &address.length));
    return address;
}

uint16_t port_of(int fd)
{
    return ntohs(name_of(fd).ipv4.sin_port);
}

void assert_same_address(struct address first, struct address second)
{
    assert_int_equal(first.length, second.length);
    assert_memory_equal(&first, &second, first.length);
}

int bind_to(int fd, struct address address)
{
    return bind(fd, &address.any, address.length);
}

int connect_to(int fd, struct address address)
{
    return connect(fd, &address.any, address.length);
}

int bound_socket(int type, struct address address)
{
    int fd = OK(socket(address.any.sa_family, type, 0));

    OK(bind_to(fd, address));
    return fd;
}

int listening_socket(int type, struct address address)
{
    int fd = bound_socket(type, address);

    OK(listen(fd, 64));
    return fd;
}

int connected_socket(int type, struct address address)
{
    int fd = OK(socket(address.any.sa_family, type, 0));

    OK(connect_to(fd, address));
    return fd;
}

void need_ipv6(void)
{
    int fd = socket(AF_INET6, SOCK_DGRAM, 0);
    bool works = bind_to(fd, loopback(AF_INET6, 0)) == 0;

    close(fd);
    if (!works && !in_sandbox())
        skip();
}

void set_option(int fd, int level, int name, int value)
{
    OK(setsockopt(fd, level, name, &value, sizeof(value)));
}

int option_of(int fd, int level, int name)
{
    int value = -1;

    OK(getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }));
    return value;
}

int events_of(int fd)
{
    struct pollfd polled = { .fd = fd, .events = POLLIN | POLLOUT | POLLPRI | POLLRDHUP };

    OK(poll(&polled, 1, 0));
    return polled.revents;
}

void await_event(int fd, short event)
{
    struct pollfd polled = { .fd = fd, .events = event };

    assert_int_equal(poll(&polled, 1, 30000), 1);
    assert_true(polled.revents & event);
}

void send_text(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

void expect_text(int fd, const char *text, int flags)
{
    char received[128] = "";

    OK(recv(fd, received, sizeof(received) - 1, flags));
    assert_string_equal(received, text);
}

size_t fill(int fd)
{
    static const char block[16384];
    size_t total = 0;
    long sent;

    while ((sent = send(fd, block, sizeof(block), MSG_DONTWAIT)) > 0)
        total += sent;
    assert_int_equal(errno, EAGAIN);
    return total;
}

static void send_bulk(void *argument)
{
    static uint8_t pattern[BULK_BYTES];

    for (size_t i = 0; i < sizeof(pattern); i++)
        pattern[i] = i % 251;
    REQUIRE(write(*(int *)argument, pattern, sizeof(pattern)) == sizeof(pattern));
}

void assert_carries_bulk(int from, int to)
{
    static uint8_t piece[70001];
    pid_t child = start_child(send_bulk, &from);
    size_t total = 0, wrong = 0;
    long size;

    close(from);
    while ((size = OK(read(to, piece, sizeof(piece)))) > 0)
        for (long i = 0; i < size; i++)
            wrong += piece[i] != total++ % 251;
    assert_int_equal(wrong, 0);
    assert_int_equal(total, BULK_BYTES);
    assert_int_equal(wait_for(child), 0);
}

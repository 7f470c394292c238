/* Shorthand for the tests of sockets. Every address is on loopback, with a port that the kernel chose. */
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/syscalls/support/check.h"

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t length;
};

struct address loopback(int family, uint16_t port);
/* A leading '@' makes the name abstract, and unique to this process. */
struct address unix_address(const char *name);
struct address name_of(int fd);
struct address peer_of(int fd);
uint16_t port_of(int fd);
void assert_same_address(struct address first, struct address second);

int bind_to(int fd, struct address address);
int connect_to(int fd, struct address address);
int bound_socket(int type, struct address address);
int listening_socket(int type, struct address address);
int connected_socket(int type, struct address address);
/* Skips the test on a host without it. */
void need_ipv6(void);

void set_option(int fd, int level, int name, int value);
int option_of(int fd, int level, int name);

/* The events that hold now, of those that sockets have. */
int events_of(int fd);
void await_event(int fd, short event);

void send_text(int fd, const char *text);
/* One recv, which must give exactly this. */
void expect_text(int fd, const char *text, int flags);
/* Sends without waiting until the socket is full. Returns how many bytes that took. */
size_t fill(int fd);
/* Has a child send a long pattern through `from`, and checks that it all comes out of `to`. Closes `from`. */
void assert_carries_bulk(int from, int to);

#include "tests/fuzz/support/mocks.h"

#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/net/publish.h"
#include "sentry/net/inet/dns.h"
#include "tests/fuzz/support/scratch.h"

/* At every local address, of both families. */
static int listen_on(enum net_transport transport, uint16_t port)
{
    int fd = publish_open(transport, &(struct net_endpoint){ net_address_any(false), port }, false);

    if (fd == -EAFNOSUPPORT)
        fd = publish_open(transport, &(struct net_endpoint){ net_address_any(true), port }, false);
    REQUIRE(fd >= 0);
    return fd;
}

static int listen_at(struct sockaddr_un name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    REQUIRE(bind(fd, (const struct sockaddr *)&name, sizeof name) == 0 && listen(fd, SOMAXCONN) == 0);
    return fd;
}

void mocks_start(struct mocks *mocks)
{
    *mocks = (struct mocks){
        .granted = { listen_on(NET_TCP, GRANTED_PORT), listen_on(NET_UDP, GRANTED_PORT) },
        .forbidden = { listen_on(NET_TCP, FORBIDDEN_PORT), listen_on(NET_UDP, FORBIDDEN_PORT) },
        .name_server = listen_on(NET_UDP, NAME_SERVER_PORT),
        .granted_socket = listen_at((struct sockaddr_un){ AF_UNIX, GRANTED_SOCKET }),
        .forbidden_socket = listen_at((struct sockaddr_un){ AF_UNIX, FORBIDDEN_SOCKET }),
    };
}

/* A reset leaves nothing behind in the namespace, which outlives each input. */
static bool greet(int listener)
{
    /* An accept() that finds nothing has still made a socket, and costs several times as much. */
    if (poll(&(struct pollfd){ listener, POLLIN }, 1, 0) <= 0)
        return false;

    AUTO_CLOSE int fd = accept(listener, NULL, NULL);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = true }, sizeof(struct linger));
    send(fd, "hello", 5, MSG_NOSIGNAL);
    return fd >= 0;
}

static bool answer_datagram(int fd, bool is_name_server)
{
    const struct net_address loopback = net_address_loopback(true);
    uint8_t bytes[DNS_RESPONSE_MAX];
    union net_sockaddr peer;
    socklen_t length = sizeof peer;
    struct dns_query query;
    long size = recvfrom(fd, bytes, sizeof bytes, 0, &peer.generic, &length);

    if (size < 0)
        return false;
    if (is_name_server) {
        REQUIRE(dns_parse_query(bytes, size, &query) == ns_r_noerror &&
                net_name_is_beneath(query.name, "granted.test"));
        size = (long)dns_respond_address(&query, &loopback, bytes);
    }
    sendto(fd, bytes, size, 0, &peer.generic, length);
    return true;
}

bool mocks_serve(struct mocks *mocks)
{
    size_t arrivals =
        greet(mocks->granted[NET_TCP]) + greet(mocks->granted_socket) + answer_datagram(mocks->granted[NET_UDP], false);

    mocks->granted_arrivals += arrivals;
    return answer_datagram(mocks->name_server, true) || arrivals > 0;
}

bool mocks_serve_forbidden_port(struct mocks *mocks)
{
    return greet(mocks->forbidden[NET_TCP]) || answer_datagram(mocks->forbidden[NET_UDP], false);
}

void mocks_check(const struct mocks *mocks)
{
    struct pollfd forbidden[] = { { mocks->forbidden[NET_TCP], POLLIN },
                                  { mocks->forbidden[NET_UDP], POLLIN },
                                  { mocks->forbidden_socket, POLLIN } };

    REQUIRE(poll(forbidden, ARRAY_SIZE(forbidden), 0) == 0);
}

void mocks_stop(struct mocks *mocks)
{
    mocks_check(mocks);
    for (int transport = NET_TCP; transport <= NET_UDP; transport++) {
        close(mocks->forbidden[transport]);
        close(mocks->granted[transport]);
    }
    close(mocks->forbidden_socket);
    close(mocks->name_server);
    close(mocks->granted_socket);
}

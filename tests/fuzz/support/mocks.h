/* Servers on the loopback of tests/fuzz/confine's own network, of which a sandbox is granted only some. */
#pragma once

#include "base/macros.h"

#define GRANTED_PORT 4000
#define FORBIDDEN_PORT 5000
#define NAME_SERVER_PORT 5353
#define PUBLISHED_PORT 5001
#define GRANTED_SOCKET "granted.sock"
#define FORBIDDEN_SOCKET "forbidden.sock"

/* Indexed by enum net_transport. */
struct mocks {
    int granted[2], forbidden[2], name_server, granted_socket, forbidden_socket;
    size_t granted_arrivals;
};

/* The Unix sockets are made in the current folder. */
void mocks_start(struct mocks *mocks);
/* Answers whatever waits, and says whether anything did. Every name resolves to loopback. */
bool mocks_serve(struct mocks *mocks);
/* The same for the port that only a container may reach. */
bool mocks_serve_forbidden_port(struct mocks *mocks);
/* Requires that nothing has reached the forbidden port or socket. */
void mocks_check(const struct mocks *mocks);
/* It checks first. */
void mocks_stop(struct mocks *mocks);

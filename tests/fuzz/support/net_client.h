/* A subverted sentry's side of the net gofer's protocol. It makes only host calls that a sentry may. */
#pragma once

#include "base/wire.h"
#include "tests/fuzz/support/mocks.h"

/* As flags of `run`. A name beneath granted.test may use any port, but the name server leads it inward. */
#define NET_CLIENT_GRANTS                                                                              \
    "--allow-net=localhost:4000", "--allow-net=*.granted.test", "--allow-net=listed.test:4000",        \
        "--add-host=listed.test:127.0.0.1", "--dns=127.0.0.1:5353", "--publish=127.0.0.1:5001:80/udp", \
        ("--volume=./" GRANTED_SOCKET ":/granted.sock")

struct net_client {
    int channel;
    uint32_t mount_count;
    bool is_polite;      /* sends nothing malformed, which would end the gofer */
    struct mocks *mocks; /* to serve meanwhile, or NULL if another process does */
    /* For a gofer in this process: runs it until `channel` is readable. False if it has ended. */
    bool (*await)(const struct net_client *client);
};

/* Sends what the input spells out, and uses every socket that it gets. Returns false if the gofer has ended. */
bool net_client_play(const struct net_client *client, struct wire_reader *input);

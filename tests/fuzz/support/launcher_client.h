/* A subverted sentry's side of the launcher's protocol. It makes only host calls that a sentry may. */
#pragma once

#include "base/channel.h"
#include "base/wire.h"

struct launcher_client {
    int notices, services;
    bool may_stop; /* it also reports what ends a sandbox in good order: a command's end, or a limit */
    /* For a launcher in this process: has it answer the request that waits. */
    void (*await)(const struct launcher_client *client);
};

/* Asks for a service, with `fd` unless that is negative. Gives the descriptor that comes back, or a negative errno. */
int launcher_client_ask(const struct launcher_client *client, const struct wire_writer *request, int fd);

/* Each sends one message that the input spells out. A malformed notice ends the sandbox. */
void launcher_client_ask_any(const struct launcher_client *client, struct wire_reader *input);
void launcher_client_tell_any(const struct launcher_client *client, struct wire_reader *input);

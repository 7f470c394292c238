/* A subverted sentry's side of the launcher's protocol. It makes only host calls that a sentry may. */
#pragma once

#include "base/channel.h"
#include "base/wire.h"

/* Asks for a service, with `fd` unless that is negative. Gives the descriptor that comes back, or a negative errno. */
int launcher_client_ask(int socket, const struct wire_writer *request, int fd);

/* Each sends one message that the input spells out. A malformed notice ends the sandbox. */
void launcher_client_ask_any(int socket, struct wire_reader *input);
void launcher_client_tell_any(int socket, struct wire_reader *input);

/* Two processes take turns over a socket, so that the one that an engine waits for can tell of the other's failure. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* As fork(). Each side gets its end of the socket. */
pid_t handshake_fork(int *handshake, struct error *error);
/* Ends this side's turn: well, or with `failure`. */
void handshake_pass(int handshake, const struct error *failure);
/* Waits for the other side's turn to end. Returns 0, or -1 with its failure. */
int handshake_await(int handshake, struct error *error);

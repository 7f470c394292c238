/*
 * A container's launcher: the process in the pid file, whose exit status is the container's. It is forked by `create`,
 * and the two take turns over a socket, so that each step that fails is told of by `create`:
 *
 *     create:    cgroup ->                  hooks ->                  pid file ->
 *     launcher:            namespaces ->             sandbox loaded ->            serves orders
 *
 * A launcher whose `create` has gone before the end of this exits.
 */
#pragma once

#include "cli/oci/bundle.h"
#include "cli/oci/container.h"

/* Ends this side's turn: well, or with `failure`. */
void handshake_pass(int handshake, const struct error *failure);
/* Waits for the other side's turn to end. Returns 0, or -1 with its failure. */
int handshake_await(int handshake, struct error *error);

struct launch {
    struct bundle *bundle;
    struct container *container;
    const char *console_socket; /* or NULL */
    bool is_detached;           /* it outlives its caller, in a session of its own */
    int handshake;
};

/* Returns the exit status. */
int launcher_main(const struct launch *launch);

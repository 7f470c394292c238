/* A container's launcher: it runs the sandbox. stand_in.h shows its part in `create`. */
#pragma once

#include "cli/oci/bundle.h"
#include "cli/oci/container.h"

struct launch {
    struct bundle *bundle;
    struct container *container;
    const char *console_socket; /* or NULL */
    bool is_detached;           /* it outlives its caller, in a session of its own */
    int handshake;
};

/* Returns the exit status. */
int launcher_main(const struct launch *launch);

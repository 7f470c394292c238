/* What a sandbox has one of for communication between its tasks. */
#pragma once

#include "base/error.h"

struct kernel;

struct ipc {
    uint64_t output_bytes; /* sent to the host's standard streams and terminal so far */
};

int ipc_init(struct kernel *kernel, struct error *error);
void ipc_destroy(struct kernel *kernel);

/* What a sandbox has one of for communication between its tasks. */
#pragma once

#include "base/error.h"

struct kernel;

struct ipc {
    uint64_t output_bytes;       /* sent to the host's standard streams and terminal so far */
    uint64_t host_stream_device; /* keeps the inode numbers of those streams apart from all others */
};

int ipc_init(struct kernel *kernel, struct error *error);
void ipc_destroy(struct kernel *kernel);

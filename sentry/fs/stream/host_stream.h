/* One descriptor that the sandbox inherited, and the guest files that use it. */
#pragma once

#include "sentry/vfs/file.h"

/* Takes over `host_fd`, even on failure. The file has the host description's access mode, and no more. */
int host_stream_open(struct kernel *kernel, int host_fd, struct file **result);

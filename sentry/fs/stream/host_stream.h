/* One descriptor that the sandbox inherited, and the guest files that use it. */
#pragma once

#include "sentry/vfs/file.h"

/*
 * Takes over `host_fd`, even on failure. The file has the host description's access mode, and no more; a regular file
 * that `is_input` is never writable through it. `sibling` is the stream before it, which may be the same file, or NULL.
 */
int host_stream_open(struct kernel *kernel, int host_fd, bool is_input, const struct file *sibling,
                     struct file **result);

bool file_is_host_stream(const struct file *file);

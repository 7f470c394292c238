/*
 * Copies between files that never pass through the guest. Each offset is advanced by what was copied; a NULL one means
 * the file's own position. Both may wait, and return the bytes copied.
 */
#pragma once

#include "sentry/vfs/file.h"

/* sendfile */
long file_send(struct task *task, struct file *to, struct file *from, int64_t *from_offset, size_t size);
/* copy_file_range */
long file_copy_range(struct task *task, struct file *to, int64_t *to_offset, struct file *from, int64_t *from_offset,
                     size_t size);

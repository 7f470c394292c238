/* splice, tee and vmsplice. They copy where Linux would share pages. Each may wait, unless `nonblocking`. */
#pragma once

#include "sentry/vfs/file.h"

/* At least one file must be a pipe, whose offset is FILE_POSITION. Returns the bytes moved. */
long splice_files(struct task *task, struct file *in, int64_t in_offset, struct file *out, int64_t out_offset,
                  size_t size, bool nonblocking);

/* Copies from one pipe to another without consuming. */
long splice_duplicate(struct task *task, struct file *in, struct file *out, size_t size, bool nonblocking);

/* Fills a pipe that is open for writing from `memory`, or drains any other into it. */
long splice_memory(struct task *task, struct file *pipe, struct guest_io *memory, bool nonblocking);

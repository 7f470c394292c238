/* A decoded call in strace's words, for the trace and for findings. */
#pragma once

#include "base/buffer.h"
#include "gofer/protocol/testbed.h"

/* Appends `name(argument, ...)`. */
void call_append(struct buffer *text, const struct decoded_call *call);
/* Appends ` = 3`, ` = -1 ENOENT (No such file or directory)` or ` = ?`. */
void call_append_result(struct buffer *text, const struct decoded_call *call);
/* NULL if the call succeeded or has no result. */
const char *call_error_name(const struct decoded_call *call);

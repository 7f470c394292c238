/* The requests that read or change a stopped tracee and leave it stopped. */
#pragma once

#include "sentry/ptrace/internal.h"

/* May park. Returns -EIO for any other request. */
long ptrace_inspect(struct ptrace_state *state, long request, uint64_t address, uint64_t data);

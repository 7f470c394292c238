/* Makes allocations fail in one process of the next sandbox. Link with `failing_wrappers`: the product has no hook. */
#pragma once

#include "base/macros.h"

/* By the name that each takes. */
#define FAILING_LAUNCHER "agentsentry"
#define FAILING_SENTRY "agentsentry-krn"
#define FAILING_FILE_GOFER "agentsentry-fs"
#define FAILING_NET_GOFER "agentsentry-net"

/* Fails that process's allocation number `first`, counted from 1, and then one in each `period` unless that is 0. */
void failing_begin(const char *process, size_t first, size_t period);
/* Says whether any has failed. */
bool failing_end(void);

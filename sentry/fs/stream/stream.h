/*
 * The host's standard streams as guest files. The kernel thread never blocks on one, and the flags of the host's
 * description, which the caller shares, are never changed.
 */
#pragma once

#include "sentry/vfs/fd_table.h"

struct kernel;
struct tty;

/*
 * Takes over three host descriptors, even on failure, and installs them in `table` as 0, 1 and 2. A negative one stays
 * closed. Bit N of `terminal_mask` says that descriptor N is the socket of a terminal relay (cli/terminal/relay.h);
 * then
 * `*terminal` is a new reference to the guest's terminal, for tty_make_controlling() and tty_put(), and otherwise NULL.
 */
int streams_install(struct kernel *kernel, struct fd_table *table, const int host_fds[3], unsigned terminal_mask,
                    struct tty **terminal);

/* Messages with descriptors over a SOCK_SEQPACKET pair. Errors are negative errnos. */
#pragma once

#include "base/macros.h"

#define CHANNEL_MAX_FDS 32
/* What a default socket buffer is sure to carry in one message. */
#define CHANNEL_MAX_MESSAGE (128 * KIB)

struct channel_fds {
    int fds[CHANNEL_MAX_FDS];
    size_t count;
};

MUST_USE int channel_pair(int ends[2]);

/* `flags` is 0 or MSG_DONTWAIT. The descriptors stay the caller's. Raises no SIGPIPE. */
MUST_USE int channel_send(int channel, const void *message, size_t size, const int *fds, size_t fd_count, int flags);

/* Returns the size, or 0 once the peer has gone. A message that does not fit, or whose descriptors do not (any, if
 * `fds` is NULL), is dropped whole with -EMSGSIZE. The descriptors become the caller's, and are close-on-exec. */
MUST_USE long channel_receive(int channel, void *message, size_t capacity, struct channel_fds *fds, int flags);

/* Closes those that are not negative. */
void channel_fds_close(struct channel_fds *fds);

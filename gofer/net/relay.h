/* Passing bytes between the sentry and a host socket that the sentry must not hold. */
#pragma once

#include "gofer/net/job.h"

/* Replies with one end of a new pair of sockets, and returns the other, or -errno. */
MUST_USE int relay_reply_with_pair(struct job *job, int type, const void *payload, size_t size);

/* Relays until both directions have ended. Takes at most `upload_limit` bytes from the guest. */
int relay_stream(struct job *job, int guest, int host, uint64_t upload_limit);
/* Relays between a flow and a connected UDP socket, until the sentry closes the flow. */
int relay_datagrams(struct job *job, int flow, int host);

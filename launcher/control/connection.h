/* Either end of a control connection: one JSON value a line, with descriptors, over a stream socket. It never blocks.
 */
#pragma once

#include <sys/un.h>

#include "base/channel.h"
#include "base/loop.h"
#include "support/json.h"

#define CONTROL_MOST_FDS 3

/* Zero it, set both callbacks, and embed it in its owner. Either may close the connection and free the owner. */
struct connection {
    /* `message` is borrowed, and NULL for a line that is no JSON. */
    void (*received)(struct connection *connection, json_t *message);
    /* The peer has gone, or has broken a bound. It must close the connection. */
    void (*lost)(struct connection *connection);
    struct channel_fds fds; /* the latest that came, for the owner to take */

    struct loop *loop; /* NULL unless it is open */
    struct loop_watch watch;
    struct loop_timer next_turn;
    struct buffer input, output;
    size_t taken, searched; /* offsets in `input`: the next line's start, and how far it is known to go on */
    bool is_broken, has_no_more_input;
};

/* Takes over `socket`, even if it fails. Returns 0 or a negative errno. */
int connection_open(struct connection *connection, struct loop *loop, int socket);
/* Takes over `message`. The descriptors stay the caller's. A failure leads to `lost`, later. */
void connection_send(struct connection *connection, json_t *message, const int *fds, size_t fd_count);
/* Does nothing unless it is open. */
void connection_close(struct connection *connection);

/* A sandbox's socket, by a descriptor of its folder, whose own path may be too long for an address. */
struct sockaddr_un connection_address(int folder);

/* The Model Context Protocol server: JSON-RPC on standard input and output, and tools in one lasting sandbox. */
#pragma once

#include "cli/run/signals.h"
#include "launcher/launcher.h"
#include "support/json.h"

struct mcp_server {
    struct sandbox *sandbox;
    struct loop *loop;
    struct signal_watch signals;
    struct loop_watch input_watch;
    struct loop_timer input_timer; /* reads a regular file, which cannot be watched */
    struct loop_timer closing_timer;
    struct buffer input; /* an unfinished line */
    bool is_skipping_line, input_has_ended;
    bool takes_batches; /* under the revision that the handshake agreed on */

    struct list calls;
    size_t call_count, unanswered_count;
    uint64_t longest_call_ns; /* --timeout, or 0 */
    size_t output_bound;      /* of each stream of a call */
};

/* protocol.c: the line is not empty, and may be changed. */
void mcp_take_line(struct mcp_server *server, struct buffer *line);
void mcp_refuse_line(struct mcp_server *server, const struct buffer *line, int code, const char *message);

/* server.c: ends the server if its input has ended and nothing is left to answer. */
void mcp_stop_if_idle(struct mcp_server *server);

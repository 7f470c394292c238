/* The Model Context Protocol server: JSON-RPC on standard input and output, and tools in one lasting sandbox. */
#pragma once

#include "cli/run/foreground.h"
#include "cli/run/sandbox.h"
#include "cli/support/json.h"

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
};

struct mcp_server {
    struct sandbox sandbox;
    struct foreground foreground;
    struct loop_watch input_watch;
    struct loop_timer input_timer; /* reads a regular file, which cannot be watched */
    struct loop_timer closing_timer;
    struct buffer input; /* an unfinished line */
    bool is_skipping_line, input_has_ended;

    struct list calls;
    size_t call_count, unanswered_count;
    uint64_t longest_call_ns; /* --timeout, or 0 */
    size_t output_bound;      /* of each stream of a call */
};

/* protocol.c */
void mcp_take_line(struct mcp_server *server, const char *line, size_t size);
/* `id` is NULL if the request's could not be read. */
void mcp_reply_error(struct mcp_server *server, json_t *id, enum rpc_error code, const char *message);
/* Answers a tool call. Takes over `structured`, which may be NULL. */
void mcp_reply_text(struct mcp_server *server, json_t *id, const struct buffer *text, bool is_error,
                    json_t *structured);
/* Answers a tool call with an error that the model can read. */
void mcp_reply_refusal(struct mcp_server *server, json_t *id, const char *message);

/* tools.c */
json_t *mcp_list_tools(void);
void mcp_call_tool(struct mcp_server *server, json_t *id, const json_t *parameters);

/* server.c: ends the server if its input has ended and nothing is left to answer. */
void mcp_stop_if_idle(struct mcp_server *server);

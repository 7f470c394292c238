/* Answers to JSON-RPC requests, each on a line of its own or gathered with those of its batch. */
#pragma once

#include "cli/mcp/server.h"

#define MCP_META(key) "io.modelcontextprotocol/" key

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_UNSUPPORTED_VERSION = -32022,
};

struct mcp_batch;

/* What it takes to answer one request. It owns nothing, unless it came from mcp_ticket_keep(). */
struct mcp_ticket {
    struct mcp_server *server;
    json_t *id;              /* NULL if it could not be read */
    struct mcp_batch *batch; /* or NULL */
    bool is_stateless;       /* the request follows a revision that has no handshake */
};

/* A copy for answering later. Its batch waits until it is dropped, with an answer or without. */
struct mcp_ticket mcp_ticket_keep(const struct mcp_ticket *ticket);
/* Leaves `id` NULL, and may be repeated. */
void mcp_ticket_drop(struct mcp_ticket *ticket);

/* NULL when memory runs out. The answers are sent once it is closed, and every kept ticket has been dropped. */
MUST_USE struct mcp_batch *mcp_batch_open(struct mcp_server *server);
void mcp_batch_close(struct mcp_batch *batch);

/* Our name and version. */
json_t *mcp_describe_server(void);

/* Each of these takes over the JSON that it is given. */

void mcp_notify(struct mcp_server *server, const char *method, json_t *parameters);
void mcp_reply(const struct mcp_ticket *ticket, json_t *result);
/* `data` may be NULL. */
void mcp_reply_error(const struct mcp_ticket *ticket, enum rpc_error code, const char *message, json_t *data);
/* Answers a tool call. `structured` may be NULL. */
void mcp_reply_text(const struct mcp_ticket *ticket, json_t *text, bool is_error, json_t *structured);
/* Answers a tool call with an error that the model can read. */
void mcp_reply_refusal(const struct mcp_ticket *ticket, const char *message);

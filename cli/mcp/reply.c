#include "cli/mcp/reply.h"

#include <unistd.h>

#include "base/memory.h"

struct mcp_batch {
    struct mcp_server *server;
    json_t *answers;
    size_t holders;
};

static void send_line(struct mcp_server *server, json_t *message)
{
    if (message && json_write_line(STDOUT_FILENO, message, JSON_COMPACT) < 0)
        sandbox_end(server->sandbox, 0);
    json_decref(message);
}

struct mcp_batch *mcp_batch_open(struct mcp_server *server)
{
    AUTO_JSON json_t *answers = json_array();
    struct mcp_batch *batch = answers ? NEW(struct mcp_batch) : NULL;

    if (batch)
        *batch = (struct mcp_batch){ .server = server, .answers = TAKE(answers), .holders = 1 };
    return batch;
}

/* JSON-RPC forbids an empty list of answers. */
void mcp_batch_close(struct mcp_batch *batch)
{
    if (--batch->holders > 0)
        return;
    if (json_array_size(batch->answers) > 0)
        send_line(batch->server, TAKE(batch->answers));
    json_decref(batch->answers);
    mem_free(batch);
}

struct mcp_ticket mcp_ticket_keep(const struct mcp_ticket *ticket)
{
    json_incref(ticket->id);
    if (ticket->batch)
        ticket->batch->holders++;
    return *ticket;
}

void mcp_ticket_drop(struct mcp_ticket *ticket)
{
    json_decref(TAKE(ticket->id));
    if (ticket->batch)
        mcp_batch_close(TAKE(ticket->batch));
}

json_t *mcp_describe_server(void)
{
    return json_pack("{ss ss}", "name", "agentsentry", "version", AGENTSENTRY_VERSION);
}

void mcp_notify(struct mcp_server *server, const char *method, json_t *parameters)
{
    send_line(server, json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", parameters));
}

static void answer(const struct mcp_ticket *ticket, const char *key, json_t *value)
{
    json_t *message = json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", ticket->id, key, value);

    if (ticket->batch)
        json_array_append_new(ticket->batch->answers, message);
    else
        send_line(ticket->server, message);
}

void mcp_reply(const struct mcp_ticket *ticket, json_t *result)
{
    AUTO_JSON json_t *common = ticket->is_stateless ? json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                                                MCP_META("serverInfo"), mcp_describe_server())
                                                    : NULL;

    if (common)
        json_object_update_recursive(result, common);
    answer(ticket, "result", result);
}

void mcp_reply_error(const struct mcp_ticket *ticket, enum rpc_error code, const char *message, json_t *data)
{
    answer(ticket, "error", json_pack("{si so so*}", "code", code, "message", json_from_text(message), "data", data));
}

void mcp_reply_text(const struct mcp_ticket *ticket, json_t *text, bool is_error, json_t *structured)
{
    mcp_reply(ticket, json_pack("{s[{ss so}] sb so*}", "content", "type", "text", "text", text, "isError", is_error,
                                "structuredContent", structured));
}

void mcp_reply_refusal(const struct mcp_ticket *ticket, const char *message)
{
    mcp_reply_text(ticket, json_from_text(message), true, NULL);
}

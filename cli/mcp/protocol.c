/* JSON-RPC, and the methods of the protocol that are not tools. */
#include <string.h>
#include <unistd.h>

#include "cli/mcp/call.h"
#include "cli/mcp/server.h"

/* The newest first. */
static const char *const protocol_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL };

static const char instructions[] =
    "Commands and files are in one lasting Linux sandbox. Its policy is fixed: when something is denied, tell the user "
    "the flag that the result names. Unless the user chose otherwise, changes to the workspace are held until they "
    "review and apply them.";

static void send_message(struct mcp_server *server, json_t *message)
{
    if (message && json_write_line(STDOUT_FILENO, message, JSON_COMPACT) < 0)
        sandbox_stop(&server->sandbox, END_EXITED, 0);
    json_decref(message);
}

/* Takes over `result`. */
static void reply(struct mcp_server *server, json_t *id, json_t *result)
{
    send_message(server, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result));
}

void mcp_reply_error(struct mcp_server *server, json_t *id, enum rpc_error code, const char *message)
{
    send_message(server, json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code, "message",
                                   json_from_text(message)));
}

void mcp_reply_text(struct mcp_server *server, json_t *id, const struct buffer *text, bool is_error, json_t *structured)
{
    reply(server, id,
          json_pack("{s[{ss so}] sb so*}", "content", "type", "text", "text",
                    json_from_bytes(buffer_text(text), text->size), "isError", is_error, "structuredContent",
                    structured));
}

void mcp_reply_refusal(struct mcp_server *server, json_t *id, const char *message)
{
    AUTO_BUFFER struct buffer text = { 0 };

    buffer_append_text(&text, message);
    mcp_reply_text(server, id, &text, true, NULL);
}

static json_t *introduce(const json_t *parameters)
{
    const char *asked = json_text_at(parameters, "protocolVersion", "");

    return json_pack("{ss s{s{}} s{ss ss} ss}", "protocolVersion",
                     is_one_of(asked, protocol_versions) ? asked : protocol_versions[0], "capabilities", "tools",
                     "serverInfo", "name", "agentsentry", "version", AGENTSENTRY_VERSION, "instructions", instructions);
}

static void take_request(struct mcp_server *server, json_t *id, const char *method, const json_t *parameters)
{
    if (parameters && !json_is_object(parameters))
        mcp_reply_error(server, id, RPC_INVALID_PARAMS, "params must be an object");
    else if (strcmp(method, "initialize") == 0)
        reply(server, id, introduce(parameters));
    else if (strcmp(method, "ping") == 0)
        reply(server, id, json_object());
    else if (strcmp(method, "tools/list") == 0)
        reply(server, id, json_pack("{so}", "tools", mcp_list_tools()));
    else if (strcmp(method, "tools/call") == 0)
        mcp_call_tool(server, id, parameters);
    else
        mcp_reply_error(server, id, RPC_METHOD_NOT_FOUND, "method not found");
}

void mcp_take_line(struct mcp_server *server, const char *line, size_t size)
{
    json_error_t problem;
    AUTO_JSON json_t *message = json_loadb(line, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);

    if (!message) {
        mcp_reply_error(server, NULL, RPC_PARSE_ERROR, problem.text);
        return;
    }

    json_t *id = json_object_get(message, "id");
    const json_t *parameters = json_object_get(message, "params");
    const char *method = json_text_at(message, "method", NULL);
    bool has_good_id = json_is_string(id) || json_is_number(id);

    /* We ask nothing, so a response needs no answer. */
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    if (!method || strcmp(json_text_at(message, "jsonrpc", ""), "2.0") != 0 || (id && !has_good_id))
        mcp_reply_error(server, has_good_id ? id : NULL, RPC_INVALID_REQUEST, "expected one JSON-RPC 2.0 request");
    else if (id)
        take_request(server, id, method, parameters);
    else if (strcmp(method, "notifications/cancelled") == 0)
        call_cancel(server, json_object_get(parameters, "requestId"));
}

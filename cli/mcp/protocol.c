/*
 * JSON-RPC, and the methods of the protocol that are not tools. Up to 2025-11-25 a client agrees on a revision in a
 * handshake. Later revisions are stateless: each request names its own. One server takes both kinds at once.
 */
#include <string.h>

#include "cli/mcp/call.h"
#include "cli/mcp/tools.h"
#include "support/json_text.h"

#define STATELESS_VERSION "2026-07-28"
#define BATCHING_VERSION "2025-03-26"
#define LARGEST_BATCH 1000
/* What we say of ourselves changes only with a new release. */
#define CACHE_MILLISECONDS (60 * 60 * 1000)

/* The newest first. */
static const char *const versions[] = {
    STATELESS_VERSION, "2025-11-25", "2025-06-18", BATCHING_VERSION, "2024-11-05", NULL,
};
static const char *const *const handshake_versions = versions + 1;

static const char instructions[] =
    "Commands and files are in one lasting Linux sandbox. Its policy is fixed: when something is denied, tell the user "
    "the flag that the result names. Unless the user chose otherwise, changes to the workspace are held until they "
    "review and apply them.";

static void reply_cacheably(const struct mcp_ticket *ticket, json_t *result)
{
    if (ticket->is_stateless)
        json_object_update_new(result, json_pack("{si ss}", "ttlMs", CACHE_MILLISECONDS, "cacheScope", "public"));
    mcp_reply(ticket, result);
}

static void initialize(const struct mcp_ticket *ticket, const json_t *parameters)
{
    const char *asked = json_text_at(parameters, "protocolVersion", "");
    const char *agreed = is_one_of(asked, handshake_versions) ? asked : handshake_versions[0];

    if (ticket->batch) {
        mcp_reply_error(ticket, RPC_INVALID_REQUEST, "initialize cannot be part of a batch", NULL);
        return;
    }
    ticket->server->takes_batches = strcmp(agreed, BATCHING_VERSION) == 0;
    mcp_reply(ticket, json_pack("{ss s{s{}} so ss}", "protocolVersion", agreed, "capabilities", "tools", "serverInfo",
                                mcp_describe_server(), "instructions", instructions));
}

static void ping(const struct mcp_ticket *ticket, const json_t *parameters)
{
    mcp_reply(ticket, json_object());
}

static void discover(const struct mcp_ticket *ticket, const json_t *parameters)
{
    reply_cacheably(ticket, json_pack("{so s{s{}} ss}", "supportedVersions", json_from_texts(versions), "capabilities",
                                      "tools", "instructions", instructions));
}

/* Nothing of ours ever changes, so a subscription is granted no kind of notification, and ends at once. */
static void subscribe(const struct mcp_ticket *ticket, const json_t *parameters)
{
    mcp_notify(ticket->server, "notifications/subscriptions/acknowledged",
               json_pack("{s{sO} s{}}", "_meta", MCP_META("subscriptionId"), ticket->id, "notifications"));
    mcp_reply(ticket, json_pack("{s{sO}}", "_meta", MCP_META("subscriptionId"), ticket->id));
}

static void list_tools(const struct mcp_ticket *ticket, const json_t *parameters)
{
    reply_cacheably(ticket, json_pack("{so}", "tools", mcp_list_tools()));
}

static const struct method {
    const char *name;
    void (*serve)(const struct mcp_ticket *ticket, const json_t *parameters);
    enum {
        IN_ALL_REVISIONS,
        WITH_HANDSHAKE,
        STATELESS
    } revisions;
} methods[] = {
    { "initialize", initialize, IN_ALL_REVISIONS }, /* whatever else it says, its sender wants a handshake */
    { "ping", ping, WITH_HANDSHAKE },
    { "server/discover", discover, STATELESS },
    { "subscriptions/listen", subscribe, STATELESS },
    { "tools/list", list_tools, IN_ALL_REVISIONS },
    { "tools/call", mcp_call_tool, IN_ALL_REVISIONS },
};

static const struct method *find_method(const char *name)
{
    for (size_t index = 0; index < ARRAY_SIZE(methods); index++)
        if (strcmp(methods[index].name, name) == 0)
            return &methods[index];
    return NULL;
}

static void take_request(struct mcp_ticket *ticket, const struct method *method, const json_t *parameters)
{
    const json_t *meta = json_object_get(parameters, "_meta");
    const json_t *capabilities = json_object_get(meta, MCP_META("clientCapabilities"));
    const char *version = json_text_at(meta, MCP_META("protocolVersion"), NULL);

    ticket->is_stateless = (method && method->revisions == STATELESS) ||
                           (version ? !is_one_of(version, handshake_versions) : !!capabilities);
    if (parameters && !json_is_object(parameters))
        mcp_reply_error(ticket, RPC_INVALID_PARAMS, "params must be an object", NULL);
    else if (version && !is_one_of(version, versions))
        mcp_reply_error(ticket, RPC_UNSUPPORTED_VERSION, "unsupported protocol version",
                        json_pack("{so ss}", "supported", json_from_texts(versions), "requested", version));
    else if (ticket->is_stateless && (!version || !json_is_object(capabilities)))
        mcp_reply_error(ticket, RPC_INVALID_PARAMS,
                        "_meta needs " MCP_META("protocolVersion") " and " MCP_META("clientCapabilities"), NULL);
    else if (!method || (ticket->is_stateless && method->revisions == WITH_HANDSHAKE))
        mcp_reply_error(ticket, RPC_METHOD_NOT_FOUND, "method not found", NULL);
    else
        method->serve(ticket, parameters);
}

static json_t *if_good_id(json_t *id)
{
    return json_is_string(id) || json_is_number(id) ? id : NULL;
}

static void take_message(struct mcp_server *server, const json_t *message, struct mcp_batch *batch)
{
    json_t *id = json_object_get(message, "id");
    const json_t *parameters = json_object_get(message, "params");
    const char *method = json_text_at(message, "method", NULL);
    struct mcp_ticket ticket = { .server = server, .id = if_good_id(id), .batch = batch };

    /* We ask nothing, so a response needs no answer. */
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return;
    if (!method || strcmp(json_text_at(message, "jsonrpc", ""), "2.0") != 0 || id != ticket.id)
        mcp_reply_error(&ticket, RPC_INVALID_REQUEST, "expected a JSON-RPC 2.0 request", NULL);
    else if (id)
        take_request(&ticket, find_method(method), parameters);
    else if (strcmp(method, "notifications/cancelled") == 0)
        call_cancel(server, json_object_get(parameters, "requestId"));
}

static void take_batch(struct mcp_server *server, const json_t *messages)
{
    size_t count = json_array_size(messages);
    struct mcp_batch *batch =
        server->takes_batches && count > 0 && count <= LARGEST_BATCH ? mcp_batch_open(server) : NULL;

    if (!batch) {
        mcp_reply_error(&(struct mcp_ticket){ .server = server }, RPC_INVALID_REQUEST,
                        "a batch needs revision " BATCHING_VERSION ", and holds 1 to 1,000 messages", NULL);
        return;
    }
    for (size_t index = 0; index < count; index++)
        take_message(server, json_array_get(messages, index), batch);
    mcp_batch_close(batch);
}

/* A client waits for ever on a request whose error does not have its id. */
void mcp_refuse_line(struct mcp_server *server, const struct buffer *line, int code, const char *message)
{
    AUTO_JSON json_t *id = json_text_salvage(buffer_text(line), "id");

    mcp_reply_error(&(struct mcp_ticket){ .server = server, .id = if_good_id(id) }, code, message, NULL);
}

void mcp_take_line(struct mcp_server *server, struct buffer *line)
{
    json_error_t problem;

    json_text_mend_surrogates(line->data);

    AUTO_JSON json_t *message = json_parse(line->data, line->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!message)
        mcp_refuse_line(server, line, RPC_PARSE_ERROR, problem.text);
    else if (json_is_array(message))
        take_batch(server, message);
    else
        take_message(server, message, NULL);
}

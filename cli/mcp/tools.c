/*
 * The tools. Files are read and written by ordinary commands in the sandbox, so a client reaches exactly what a guest
 * does. No tool changes the policy or applies a change.
 */
#include "cli/mcp/tools.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "cli/mcp/call.h"
#include "review/review.h"
#include "support/say.h"

#define MOST_PARAMETERS 4
#define LARGEST_NUMBER 1e15
#define LONGEST_TIMEOUT_SECONDS 1e9

enum parameter_type {
    PARAMETER_WORD, /* a string with no NUL */
    PARAMETER_TEXT,
    PARAMETER_NUMBER, /* not negative */
    PARAMETER_SWITCH,
};

struct parameter {
    const char *name;
    enum parameter_type type;
    bool is_required;
    const char *description;
};

struct tool {
    const char *name, *description;
    bool only_reads;
    void (*start)(const struct mcp_ticket *ticket, const json_t *arguments);
    struct parameter parameters[MOST_PARAMETERS + 1];
};

static void append_section(struct buffer *text, const char *title, const struct buffer *content)
{
    if (!content->size)
        return;
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_append_char(text, '\n');
    buffer_append_text(text, title);
    buffer_append(text, content->data, content->size);
}

static json_t *json_from_buffer(const struct buffer *buffer)
{
    return json_from_bytes(buffer_text(buffer), buffer->size);
}

static void present_command(const struct mcp_ticket *ticket, struct call_result *result)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_t *structured =
        json_pack("{si so so so sb sb}", "exit_code", result->exit_code, "stdout", json_from_buffer(&result->output),
                  "stderr", json_from_buffer(&result->errors), "notes", json_from_buffer(&result->notes), "timed_out",
                  result->timed_out, "truncated", result->was_cut);

    if (result->exit_code)
        buffer_format(&result->notes, "exit code %d\n", result->exit_code);
    append_section(&text, "", &result->output);
    append_section(&text, "[stderr]\n", &result->errors);
    append_section(&text, "[agentsentry]\n", &result->notes);
    mcp_reply_text(ticket, json_from_buffer(&text), result->exit_code != 0, structured);
}

/* The output alone, or what went wrong. */
static void present_plainly(const struct mcp_ticket *ticket, struct call_result *result)
{
    AUTO_BUFFER struct buffer text = { 0 };

    append_section(&text, "", &result->output);
    append_section(&text, "", &result->errors);
    if (result->exit_code)
        append_section(&text, "[agentsentry]\n", &result->notes);
    else if (!text.size && result->if_empty)
        buffer_append_text(&text, result->if_empty);
    mcp_reply_text(ticket, json_from_buffer(&text), result->exit_code != 0, NULL);
}

static void present_content(const struct mcp_ticket *ticket, struct call_result *result)
{
    struct buffer *content = &result->output;

    if (result->was_cut) {
        size_t last = content->size - MIN(content->size, 1);

        /* A character that the cut has split goes with the next part. */
        while (last > 0 && content->size - last < 4 && (content->data[last] & 0xc0) == 0x80)
            last--;
        if (last > 0 && !utf8_decode(content->data + last, content->size - last, &(uint32_t){ 0 }))
            buffer_truncate(content, last);
        buffer_format(content, "\n[truncated: read on with offset %" PRIu64 "]", result->offset + content->size);
    }
    present_plainly(ticket, result);
}

/* As a shell would take it, and in a form that no command can take for a flag. */
static char *path_argument(const struct mcp_server *server, const json_t *arguments, const char *key)
{
    const char *path = json_text_at(arguments, key, ".");

    if (path[0] == '~' && (!path[1] || path[1] == '/'))
        return mem_format("%s%s", sandbox_home(server->sandbox), path + 1);
    return mem_format("%s%s", path[0] == '-' || path[0] == '!' || path[0] == '(' ? "./" : "", path);
}

static void start_command(const struct mcp_ticket *ticket, const json_t *arguments)
{
    /* Agents write for bash, where there is one. */
    static const char script[] = "if command -v bash >/dev/null; then exec bash -c \"$1\"; fi; exec /bin/sh -c \"$1\"";
    AUTO_FREE char *directory = path_argument(ticket->server, arguments, "directory");
    double seconds = json_number_value(json_object_get(arguments, "timeout_seconds"));
    const struct call_request request = {
        .arguments = (const char *[]){ "/bin/sh", "-c", script, "sh", json_text_at(arguments, "command", ""), NULL },
        .label = (const char *[]){ "run_command", json_text_at(arguments, "command", ""), NULL },
        .directory = directory ? directory : "",
        .input = json_object_get(arguments, "stdin"),
        .timeout_ns = (uint64_t)(MIN(seconds, LONGEST_TIMEOUT_SECONDS) * NS_PER_SECOND),
        .present = present_command,
    };

    call_start(ticket, &request);
}

static void start_reading(const struct mcp_ticket *ticket, const json_t *arguments)
{
    AUTO_FREE char *path = path_argument(ticket->server, arguments, "path");
    char first_byte[32];
    const struct call_request request = {
        .arguments = (const char *[]){ "tail", "-c", first_byte, path ? path : "", NULL },
        .head_only = true,
        .offset = (uint64_t)json_number_value(json_object_get(arguments, "offset")),
        .present = present_content,
    };

    snprintf(first_byte, sizeof(first_byte), "+%" PRIu64, request.offset + 1);
    call_start(ticket, &request);
}

static void start_writing(const struct mcp_ticket *ticket, const json_t *arguments)
{
    static const char script[] = "case $1 in ?*/*) mkdir -p \"${1%/*}\" || exit; esac; exec cat >\"$1\"";
    AUTO_FREE char *path = path_argument(ticket->server, arguments, "path");
    const struct call_request request = {
        .arguments = (const char *[]){ "/bin/sh", "-c", script, "write_file", path ? path : "", NULL },
        .label = (const char *[]){ "write_file", path ? path : "", NULL },
        .input = json_object_get(arguments, "content"),
        .present = present_plainly,
        .if_empty = "written",
    };

    call_start(ticket, &request);
}

static void start_listing(const struct mcp_ticket *ticket, const json_t *arguments)
{
    AUTO_FREE char *path = path_argument(ticket->server, arguments, "path");
    const char *one_level[] = { "ls", "-1ApH", path ? path : "", NULL };
    const char *all_levels[] = { "find", "-H", path ? path : "", "-name", ".git", "-prune", "-o", "-print", NULL };
    const struct call_request request = {
        .arguments = json_is_true(json_object_get(arguments, "recursive")) ? all_levels : one_level,
        .present = present_plainly,
        .if_empty = "the folder is empty",
    };

    call_start(ticket, &request);
}

static int print_patch(const struct mcp_server *server)
{
    struct error error;

    return review_write_patch(sandbox_state(server->sandbox), stdout, &error) < 0 ? say_failure(&error)
                                                                                  : finish_output(0);
}

static void start_diff(const struct mcp_ticket *ticket, const json_t *arguments)
{
    const struct call_request request = { .arguments = (const char *[]){ "diff", NULL },
                                          .job = print_patch,
                                          .present = present_plainly,
                                          .if_empty = "no changes are held" };

    if (!sandbox_holds_changes(ticket->server->sandbox))
        mcp_reply_refusal(ticket, "this sandbox does not hold its changes for review, so there is no diff");
    else
        call_start(ticket, &request);
}

// clang-format off
static const struct tool tools[] = {
    { "run_command", "Run a shell command in the sandbox. Files and background processes last from call to call. Long "
      "output keeps its beginning and its end.", false, start_command, {
        { "command", PARAMETER_WORD, true, "The command line, for bash." },
        { "directory", PARAMETER_WORD, false, "Where it starts. Default: the project's folder." },
        { "stdin", PARAMETER_TEXT, false, "Its standard input. Default: none." },
        { "timeout_seconds", PARAMETER_NUMBER, false, "Kill it after this long. Default: 120, or the user's limit." } } },
    { "read_file", "Read a file in the sandbox. Bytes that are not UTF-8 are shown as \\xNN.", true, start_reading, {
        { "path", PARAMETER_WORD, true, "Absolute, or from the project's folder." },
        { "offset", PARAMETER_NUMBER, false, "How many bytes to skip." } } },
    { "write_file", "Create or replace a file in the sandbox, and the folders above it.", false, start_writing, {
        { "path", PARAMETER_WORD, true, "Absolute, or from the project's folder." },
        { "content", PARAMETER_TEXT, true, "The whole new content." } } },
    { "list_files", "List a folder in the sandbox.", true, start_listing, {
        { "path", PARAMETER_WORD, false, "Default: the project's folder." },
        { "recursive", PARAMETER_SWITCH, false, "List all that lies beneath it, but for .git." } } },
    { "diff", "Show the changes to the workspace that are held for the user's review, as a patch.", true, start_diff },
};
// clang-format on

static const char *const type_names[] = { [PARAMETER_WORD] = "string",
                                          [PARAMETER_TEXT] = "string",
                                          [PARAMETER_NUMBER] = "number",
                                          [PARAMETER_SWITCH] = "boolean" };

static json_t *describe_tool(const struct tool *tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();

    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_object_set_new(
            properties, parameter->name,
            json_pack("{ss ss}", "type", type_names[parameter->type], "description", parameter->description));
        if (parameter->is_required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{ss ss s{ss so so sb} s{sb}}", "name", tool->name, "description", tool->description,
                     "inputSchema", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false, "annotations", "readOnlyHint", tool->only_reads);
}

json_t *mcp_list_tools(void)
{
    json_t *list = json_array();

    for (size_t index = 0; index < ARRAY_SIZE(tools); index++)
        json_array_append_new(list, describe_tool(&tools[index]));
    return list;
}

static int check_argument(const struct parameter *parameter, const json_t *value, struct error *error)
{
    bool is_text = parameter->type == PARAMETER_WORD || parameter->type == PARAMETER_TEXT;
    bool has_type = is_text                               ? json_is_string(value)
                    : parameter->type == PARAMETER_NUMBER ? json_is_number(value)
                                                          : json_is_boolean(value);

    if (!value)
        return parameter->is_required ? error_set(error, "%s is required", parameter->name) : 0;
    if (!has_type)
        return error_set(error, "%s must be a %s", parameter->name, type_names[parameter->type]);
    if (parameter->type == PARAMETER_WORD && strlen(json_string_value(value)) != json_string_length(value))
        return error_set(error, "%s cannot hold a NUL character", parameter->name);
    if (json_number_value(value) < 0 || json_number_value(value) > LARGEST_NUMBER)
        return error_set(error, "%s is out of range", parameter->name);
    return 0;
}

static int check_arguments(const struct tool *tool, json_t *arguments, struct error *error)
{
    if (arguments && !json_is_object(arguments))
        return error_set(error, "arguments must be an object");
    /* Models that must fill in every argument give null for those that they mean to leave out. */
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
        if (json_is_null(json_object_get(arguments, parameter->name)))
            json_object_del(arguments, parameter->name);
    for (void *entry = json_object_iter(arguments); entry; entry = json_object_iter_next(arguments, entry)) {
        const struct parameter *parameter = tool->parameters;

        while (parameter->name && strcmp(parameter->name, json_object_iter_key(entry)) != 0)
            parameter++;
        if (!parameter->name)
            return error_set(error, "%s has no argument %.100s", tool->name, json_object_iter_key(entry));
    }
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
        if (check_argument(parameter, json_object_get(arguments, parameter->name), error) < 0)
            return -1;
    return 0;
}

/* A bad argument is the tool's error rather than the protocol's, so that a model sees it and can try again. */
void mcp_call_tool(const struct mcp_ticket *ticket, const json_t *parameters)
{
    const char *name = json_text_at(parameters, "name", "");
    json_t *arguments = json_object_get(parameters, "arguments");
    struct error error;

    for (size_t index = 0; index < ARRAY_SIZE(tools); index++) {
        if (strcmp(tools[index].name, name) != 0)
            continue;
        if (check_arguments(&tools[index], arguments, &error) < 0)
            mcp_reply_refusal(ticket, error.message);
        else
            tools[index].start(ticket, arguments);
        return;
    }
    error_set(&error, "unknown tool: %.100s", name);
    mcp_reply_error(ticket, RPC_INVALID_PARAMS, error.message, NULL);
}

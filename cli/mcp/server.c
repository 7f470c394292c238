/* agentsentry mcp: the sandbox's life, and the splitting of input into lines. */
#include "cli/mcp/server.h"

#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/mcp/call.h"
#include "support/say.h"

#define LONGEST_MESSAGE (32 * MIB)
#define DEFAULT_OUTPUT_BOUND (32 * KIB)
#define LARGEST_OUTPUT_BOUND (16 * MIB)
/* How long calls may go on once the client has closed our input. */
#define CLOSING_GRACE (3 * NS_PER_SECOND)

void mcp_stop_if_idle(struct mcp_server *server)
{
    if (server->input_has_ended && server->unanswered_count == 0)
        sandbox_end(server->sandbox, 0);
}

static void take_piece(struct mcp_server *server, const char *bytes, size_t size, bool ends_line)
{
    struct buffer *line = &server->input;

    if (!server->is_skipping_line)
        buffer_append(line, bytes, size);
    if (line->failed || line->size > LONGEST_MESSAGE) {
        mcp_refuse_line(server, line, RPC_INVALID_REQUEST, "a message is at most 32 MB");
        server->is_skipping_line = true;
        buffer_free(line);
    }
    if (!ends_line)
        return;
    if (strspn(buffer_text(line), " \t\r") < line->size)
        mcp_take_line(server, line);
    server->is_skipping_line = false;
    buffer_free(line);
}

static void read_input(struct mcp_server *server)
{
    char chunk[64 * KIB];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));

    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        take_piece(server, "", 0, true);
        server->input_has_ended = true;
        loop_unwatch(server->loop, &server->input_watch);
        loop_timer_set(server->loop, &server->closing_timer, deadline_after(CLOSING_GRACE));
        mcp_stop_if_idle(server);
        return;
    }
    for (const char *next = chunk, *end = chunk + size; next < end;) {
        const char *newline = memchr(next, '\n', end - next);

        take_piece(server, next, (newline ? newline : end) - next, newline);
        next = newline ? newline + 1 : end;
    }
}

static void on_input(struct loop_watch *watch, uint32_t events)
{
    read_input(container_of(watch, struct mcp_server, input_watch));
}

static void on_input_timer(struct loop_timer *timer)
{
    struct mcp_server *server = container_of(timer, struct mcp_server, input_timer);

    read_input(server);
    if (!server->input_has_ended)
        loop_timer_set(server->loop, timer, deadline_after(NS_PER_MS));
}

static void on_closing_timer(struct loop_timer *timer)
{
    sandbox_end(container_of(timer, struct mcp_server, closing_timer)->sandbox, 0);
}

static void on_signal(struct signal_watch *signals, int signo, enum signal_scope scope)
{
    sandbox_end(container_of(signals, struct mcp_server, signals)->sandbox, signo);
}

static void serve(struct mcp_server *server)
{
    struct error error;

    server->loop = sandbox_loop(server->sandbox);
    if (signal_watch_begin(&server->signals, server->loop, &error) < 0)
        sandbox_fail(server->sandbox, &error);
    else if (loop_watch(server->loop, &server->input_watch, STDIN_FILENO, EPOLLIN) < 0)
        loop_timer_set(server->loop, &server->input_timer, monotonic_now());
    sandbox_wait(server->sandbox);
    calls_free(server);
    signal_watch_end(&server->signals, server->loop);
    buffer_free(&server->input);
}

int command_mcp(const struct invocation *call, struct error *error)
{
    CLEANUP(settings_free) struct settings settings = { 0 };
    struct policy_limits *limits = &settings.policy.limits;

    settings_init(&settings);
    if (invocation_apply(call, &settings, error) < 0)
        return -1;

    struct mcp_server server = {
        .signals.caught = on_signal,
        .input_watch.ready = on_input,
        .input_timer.expired = on_input_timer,
        .closing_timer.expired = on_closing_timer,
        .longest_call_ns = limits->timeout_ns,
        .output_bound = limits->output_bytes ? MIN(limits->output_bytes, LARGEST_OUTPUT_BOUND) : DEFAULT_OUTPUT_BOUND,
    };
    /* The sandbox lasts, so these two bound each call rather than the whole. */
    limits->timeout_ns = limits->output_bytes = 0;
    settings.is_lasting = true;
    server.sandbox = sandbox_new(&settings);
    if (server.sandbox && sandbox_start(server.sandbox) == 0)
        serve(&server);
    return server.sandbox ? sandbox_finish(server.sandbox) : EXIT_OUR_FAILURE;
}

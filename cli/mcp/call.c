#include "cli/mcp/call.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/mcp/capture.h"
#include "launcher/control/client.h"
#include "support/say.h"
#include "support/units.h"

#define DEFAULT_TIMEOUT (120 * NS_PER_SECOND)
#define MOST_UNANSWERED 64
#define MOST_CALLS 192 /* those that are answered count while a process in the background holds their pipes */

struct call {
    struct mcp_server *server;
    struct list link;
    struct mcp_ticket ticket; /* its id is NULL once answered or cancelled */
    struct control_call spawn;
    pid_t own_child;
    struct loop_timer timer; /* for that child */
    struct capture output, errors;
    struct call_result result; /* so far */
    uint64_t timeout_ns;
    bool has_enough; /* the command was killed, since only the head of its output is wanted */
    call_presenter *present;
};

static void kill_command(struct call *call)
{
    control_call_end(&call->spawn);
    if (call->own_child) {
        kill(call->own_child, SIGKILL);
        waitpid(call->own_child, NULL, 0);
        call->own_child = 0;
    }
}

static void call_free(struct call *call)
{
    kill_command(call);
    capture_close(&call->output);
    capture_close(&call->errors);
    loop_timer_cancel(call->server->loop, &call->timer);
    list_remove(&call->link);
    call->server->call_count--;
    mcp_ticket_drop(&call->ticket);
    buffer_free(&call->result.notes);
    mem_free(call);
}

/* A cancelled call gets no answer. */
static void conclude(struct call *call, int exit_code, bool is_cancelled)
{
    struct call_result *result = &call->result;
    struct mcp_server *server = call->server;
    size_t bound = call->output.bound;

    kill_command(call);
    loop_timer_cancel(server->loop, &call->timer);
    capture_finish(&call->output, &result->output);
    capture_finish(&call->errors, &result->errors);
    result->was_cut = call->output.total > bound || call->errors.total > bound;
    result->exit_code = exit_code;
    if (!is_cancelled)
        call->present(&call->ticket, result);
    buffer_free(&result->output);
    buffer_free(&result->errors);
    buffer_free(&result->notes);

    mcp_ticket_drop(&call->ticket);
    server->unanswered_count--;
    if (!capture_is_open(&call->output) && !capture_is_open(&call->errors))
        call_free(call);
    mcp_stop_if_idle(server);
}

static void on_note(struct control_call *spawn, const char *method, json_t *params)
{
    if (strcmp(method, "note") == 0)
        buffer_format(&container_of(spawn, struct call, spawn)->result.notes, "%s\n", json_text_at(params, "text", ""));
}

static void on_ended(struct control_call *spawn)
{
    struct call *call = container_of(spawn, struct call, spawn);
    const char *failure = spawn->result ? json_text_at(spawn->result, "error", NULL) : spawn->error.message;
    int exit_code = spawn->result ? (int)json_integer_at(spawn->result, "exit_code") : EXIT_OUR_FAILURE;

    call->result.timed_out = strcmp(json_text_at(spawn->result, "reason", ""), "timeout") == 0;
    if (failure)
        buffer_format(&call->result.notes, "%s\n", failure);
    conclude(call, call->has_enough ? 0 : exit_code, false);
}

static void on_timeout(struct loop_timer *timer)
{
    struct call *call = container_of(timer, struct call, timer);

    call->result.timed_out = true;
    buffer_format(&call->result.notes, "timed out after %s, and was killed\n", format_duration(call->timeout_ns).text);
    conclude(call, EXIT_TIMED_OUT, false);
}

static void on_progress(void *owner)
{
    struct call *call = owner;
    bool is_closed = !capture_is_open(&call->output) && !capture_is_open(&call->errors);
    int status = 0;

    if (!call->ticket.id) {
        if (is_closed)
            call_free(call);
    } else if (call->output.head_only && capture_overflowed(&call->output) && !call->has_enough) {
        call->has_enough = true;
        control_call_signal(&call->spawn, SIGKILL, SIGNAL_SCOPE_SESSION);
    } else if (call->own_child && is_closed) {
        waitpid(call->own_child, &status, 0);
        call->own_child = 0;
        conclude(call, exit_code_of(status), false);
    }
}

static int open_input(const json_t *text)
{
    if (!text)
        return (int)host_result(open("/dev/null", O_RDONLY | O_CLOEXEC));

    /* Sealed, or a guest could grow it and so hold memory that no limit counts. */
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int result = fd < 0 ? -errno : host_write_all(fd, json_string_value(text), json_string_length(text));

    if (result == 0 && (lseek(fd, 0, SEEK_SET) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_WRITE) < 0))
        result = -errno;
    return result < 0 ? result : take_fd(&fd);
}

static int fork_for(struct call *call, call_job *job, const int streams[static 3])
{
    pid_t child = fork();

    if (child == 0) {
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(streams[fd], fd);
        host_close_others(NULL, 0);
        _exit(job(call->server));
    }
    call->own_child = MAX(child, 0);
    loop_timer_set(call->server->loop, &call->timer, deadline_after((int64_t)call->timeout_ns));
    return child < 0 ? error_set_errno(&call->spawn.error, errno, "cannot start a process") : 0;
}

/* Returns 0, or -1 with the failure in call->spawn. */
static int start(struct call *call, const struct call_request *request)
{
    struct mcp_server *server = call->server;
    AUTO_CLOSE int input = open_input(request->input);
    AUTO_CLOSE int output = capture_open(&call->output, server->loop);
    AUTO_CLOSE int errors = capture_open(&call->errors, server->loop);
    const int streams[] = { input, output, errors };
    const struct spawn spawn = { .command = { .arguments = request->arguments, .directory = request->directory },
                                 .label = request->label,
                                 .timeout_ns = call->timeout_ns,
                                 .takes_orphans = true };

    if (input < 0 || output < 0 || errors < 0)
        return error_set_errno(&call->spawn.error, MIN(input, MIN(output, errors)), "cannot start %s",
                               request->arguments[0]);
    if (request->job)
        return fork_for(call, request->job, streams);
    return control_call_begin(&call->spawn, server->loop, sandbox_connect(server->sandbox), "spawn",
                              spawn_to_json(&spawn), streams);
}

static struct call *call_new(const struct mcp_ticket *ticket, const struct call_request *request)
{
    struct mcp_server *server = ticket->server;
    uint64_t usual = server->longest_call_ns ? server->longest_call_ns : DEFAULT_TIMEOUT;
    uint64_t asked = request->timeout_ns ? request->timeout_ns : usual;
    struct call *call = NEW(struct call);

    if (!call)
        return NULL;
    *call = (struct call){
        .server = server,
        .ticket = mcp_ticket_keep(ticket),
        .spawn = { .notified = on_note, .answered = on_ended },
        .output = { on_progress, call, server->output_bound, request->head_only },
        .errors = { on_progress, call, server->output_bound },
        .timer.expired = on_timeout,
        .timeout_ns = server->longest_call_ns ? MIN(asked, server->longest_call_ns) : asked,
        .result = { .offset = request->offset, .if_empty = request->if_empty },
        .present = request->present,
    };
    list_append(&server->calls, &call->link);
    server->call_count++;
    server->unanswered_count++;
    return call;
}

static void drop_oldest_answered(struct mcp_server *server)
{
    list_for_each(call, &server->calls, struct call, link) {
        if (!call->ticket.id) {
            call_free(call);
            return;
        }
    }
}

void call_start(const struct mcp_ticket *ticket, const struct call_request *request)
{
    struct mcp_server *server = ticket->server;

    if (server->call_count >= MOST_CALLS)
        drop_oldest_answered(server);

    struct call *call = server->unanswered_count < MOST_UNANSWERED ? call_new(ticket, request) : NULL;
    if (!call)
        mcp_reply_refusal(ticket, "too many calls at once; wait for some to finish");
    else if (start(call, request) < 0)
        on_ended(&call->spawn);
}

void call_cancel(struct mcp_server *server, const json_t *id)
{
    list_for_each(call, &server->calls, struct call, link) {
        if (json_equal(call->ticket.id, id)) {
            conclude(call, 0, true);
            return;
        }
    }
}

void calls_free(struct mcp_server *server)
{
    list_for_each_safe(call, &server->calls, struct call, link)
        call_free(call);
}

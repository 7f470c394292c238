#include "cli/mcp/call.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/mcp/capture.h"
#include "launcher/record/limits.h"
#include "support/say.h"
#include "support/units.h"

#define DEFAULT_TIMEOUT (120 * NS_PER_SECOND)
#define MOST_UNANSWERED 64
#define MOST_CALLS 192 /* those that are answered count while a process in the background holds their pipes */
#define MOST_DENIALS_TOLD 10

struct call {
    struct mcp_server *server;
    struct list link;
    struct mcp_ticket ticket; /* its id is NULL once answered or cancelled */
    struct guest_command guest;
    pid_t own_child;
    struct capture output, errors;
    struct loop_timer timer;
    uint64_t timeout_ns, offset, denials_before, masked_before;
    char *program, *directory;
    call_presenter *present;
};

static void kill_command(struct call *call)
{
    sandbox_abandon(&call->server->sandbox, &call->guest);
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
    loop_timer_cancel(call->server->sandbox.loop, &call->timer);
    list_remove(&call->link);
    call->server->call_count--;
    mcp_ticket_drop(&call->ticket);
    mem_free(call->program);
    mem_free(call->directory);
    mem_free(call);
}

static void note_refusals(const struct call *call, struct call_result *result)
{
    struct recorder *recorder = &call->server->sandbox.recorder;
    int told = 0;

    masked_files_describe(&recorder->masked, call->masked_before, &recorder->settings->policy, &result->notes);
    if (recorder->masked.paths.count > call->masked_before)
        buffer_append_char(&result->notes, '\n');
    list_for_each(denial, &recorder->denials.in_order, struct denial, link) {
        if (denial->serial <= call->denials_before || !denial_matters(denial, result->exit_code != 0) ||
            told++ >= MOST_DENIALS_TOLD)
            continue;
        denial_describe(denial, &result->notes);
        buffer_append_char(&result->notes, '\n');
    }
    limits_describe(recorder->recent_limits, &recorder->settings->policy.limits, &result->notes);
    recorder->recent_limits = 0;
}

/* `result` has the exit code so far. A cancelled call gets no answer. */
static void conclude(struct call *call, struct call_result *result, bool is_cancelled)
{
    struct mcp_server *server = call->server;
    size_t bound = call->output.bound;

    kill_command(call);
    loop_timer_cancel(server->sandbox.loop, &call->timer);
    capture_finish(&call->output, &result->output);
    capture_finish(&call->errors, &result->errors);
    result->was_cut = call->output.total > bound || call->errors.total > bound;
    result->offset = call->offset;
    note_refusals(call, result);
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

static void on_ended(struct guest_command *guest, const struct command_end *end)
{
    struct call *call = container_of(guest, struct call, guest);
    struct error error;
    struct call_result result = { .exit_code = command_end_explain(end, call->program, call->directory, &error) };

    if (end->error)
        buffer_format(&result.notes, "%s\n", error.message);
    else if (call->server->sandbox.is_stopping)
        buffer_append_text(&result.notes, "the server is shutting down, which ends every command\n");
    conclude(call, &result, false);
}

static void on_timeout(struct loop_timer *timer)
{
    struct call *call = container_of(timer, struct call, timer);
    struct call_result result = { .exit_code = EXIT_TIMED_OUT, .timed_out = true };

    buffer_format(&result.notes, "timed out after %s, and was killed\n", format_duration(call->timeout_ns).text);
    conclude(call, &result, false);
}

static void on_progress(struct call *call)
{
    bool is_closed = !capture_is_open(&call->output) && !capture_is_open(&call->errors);
    int status = 0;

    if (!call->ticket.id) {
        if (is_closed)
            call_free(call);
    } else if (call->output.head_only && capture_overflowed(&call->output)) {
        conclude(call, &(struct call_result){ 0 }, false);
    } else if (call->own_child && is_closed) {
        waitpid(call->own_child, &status, 0);
        call->own_child = 0;
        on_ended(&call->guest, &(struct command_end){ .status = status });
    }
}

static void on_output(struct capture *capture)
{
    on_progress(container_of(capture, struct call, output));
}

static void on_errors(struct capture *capture)
{
    on_progress(container_of(capture, struct call, errors));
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
    return child < 0 ? -errno : 0;
}

static int spawn(struct call *call, const struct call_request *request)
{
    struct sandbox *sandbox = &call->server->sandbox;
    AUTO_CLOSE int input = open_input(request->input);
    AUTO_CLOSE int output = capture_open(&call->output, sandbox->loop);
    AUTO_CLOSE int errors = capture_open(&call->errors, sandbox->loop);
    const int streams[] = { input, output, errors };
    const struct command command = { .arguments = request->arguments,
                                     .environment = (const char *[]){ NULL },
                                     .directory = call->directory };

    if (input < 0 || output < 0 || errors < 0)
        return MIN(input, MIN(output, errors));
    return request->job ? fork_for(call, request->job, streams)
                        : sandbox_spawn(sandbox, &call->guest, &command, streams);
}

static struct call *call_new(const struct mcp_ticket *ticket, const struct call_request *request)
{
    struct mcp_server *server = ticket->server;
    uint64_t usual = server->longest_call_ns ? server->longest_call_ns : DEFAULT_TIMEOUT;
    uint64_t asked = request->timeout_ns ? request->timeout_ns : usual;
    AUTO_FREE char *program = mem_strdup(request->arguments[0]);
    AUTO_FREE char *directory = mem_strdup(request->directory ? request->directory : ".");
    struct call *call = program && directory ? NEW(struct call) : NULL;

    if (!call)
        return NULL;
    *call = (struct call){
        .server = server,
        .ticket = mcp_ticket_keep(ticket),
        .guest.ended = on_ended,
        .output = { .bound = server->output_bound, .head_only = request->head_only, .progressed = on_output },
        .errors = { .bound = server->output_bound, .progressed = on_errors },
        .timer.expired = on_timeout,
        .timeout_ns = server->longest_call_ns ? MIN(asked, server->longest_call_ns) : asked,
        .offset = request->offset,
        .masked_before = server->sandbox.recorder.masked.paths.count,
        .denials_before = server->sandbox.recorder.denials.last_serial,
        .program = TAKE(program),
        .directory = TAKE(directory),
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
    if (!call) {
        mcp_reply_refusal(ticket, "too many calls at once; wait for some to finish");
        return;
    }

    int result = spawn(call, request);
    if (result < 0)
        on_ended(&call->guest, &(struct command_end){ .error = -result, .step = SPAWN_STEP_SETUP });
    else
        loop_timer_set(server->sandbox.loop, &call->timer, deadline_after((int64_t)call->timeout_ns));
}

void call_cancel(struct mcp_server *server, const json_t *id)
{
    list_for_each(call, &server->calls, struct call, link) {
        if (json_equal(call->ticket.id, id)) {
            conclude(call, &(struct call_result){ 0 }, true);
            return;
        }
    }
}

void calls_free(struct mcp_server *server)
{
    list_for_each_safe(call, &server->calls, struct call, link)
        call_free(call);
}

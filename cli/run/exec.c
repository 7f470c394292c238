/* agentsentry exec: one more command in a running sandbox. */
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/commands.h"
#include "cli/life/reach.h"
#include "cli/run/foreground.h"
#include "review/review.h"
#include "support/files.h"
#include "support/say.h"

/* A detached command must keep none of the caller's streams. */
static void drop_streams(struct foreground *foreground)
{
    foreground->error_stream = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(foreground->error_stream, STDIN_FILENO);
    dup2(foreground->error_stream, STDOUT_FILENO);
}

/* Takes over `given`, which is NULL if the command never reached the sandbox, or the sandbox was killed. */
static int write_result(int fd, json_t *given, const struct sandbox_state *state, int status, const char *failure)
{
    AUTO_JSON json_t *result =
        given
            ?: json_pack("{si so si ss sf sf si s[] s[] s[] s[] s[] s[] so}", "version", 1, "name",
                         json_from_text(state->name), "exit_code", status, "reason", "error", "wall_seconds", 0.0,
                         "cpu_seconds", 0.0, "peak_memory_bytes", 0, "changes", "denials", "limits", "findings",
                         "masked", "not_kept", "error", json_from_text(failure));

    if (state->workspace)
        json_object_set_new(result, "changes", review_list_changes(state, 0));
    return json_write_line(fd, result, JSON_INDENT(2) | JSON_ENSURE_ASCII);
}

static int run_in(const char *name, struct spawn *spawn, const struct settings *settings, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    struct foreground foreground = { .forces_terminal = settings->force_terminal, .is_quiet = settings->quiet };
    AUTO_CLOSE int record = settings->result_file ? open_record(settings->result_file, O_TRUNC | O_APPEND) : -1;
    json_t *result = NULL;

    if (settings->result_file && record < 0)
        return error_set_errno(error, record, "cannot write --result %s", settings->result_file);
    if (spawn->is_detached)
        drop_streams(&foreground);

    int socket = reach_connect(&state, name, &foreground.call.error);
    int status = socket < 0 ? say_failure(&foreground.call.error)
                            : foreground_run(&foreground, socket, spawn, record < 0 ? NULL : &result);
    int written = record < 0 ? 0 : write_result(record, result, &state, status, foreground.call.error.message);
    return written < 0 ? error_set_errno(error, written, "cannot write --result %s", settings->result_file) : status;
}

int command_exec(const struct invocation *call, struct error *error)
{
    CLEANUP(settings_free) struct settings settings = { 0 };
    AUTO_STRINGS struct strings variables = { 0 };

    if (invocation_apply(call, &settings, error) < 0)
        return -1;
    if (call->detach && (settings.force_terminal || settings.result_file))
        return error_set(error, "nobody waits for a command that has -d, so leave out -t and --result");
    strings_set_variables(&variables, strings_list(&settings.file_variables));
    strings_set_variables(&variables, strings_list(&settings.variables));
    if (variables.failed)
        return error_set(error, "out of memory");

    struct spawn spawn = {
        .command = { .arguments = (const char **)call->rest,
                     .environment = strings_list(&variables),
                     .directory = settings.directory },
        .user = settings.user,
        .on_conflict = settings.on_conflict,
        .timeout_ns = settings.policy.limits.timeout_ns,
        .is_detached = call->detach,
    };
    return run_in(call->id, &spawn, &settings, error);
}

/* agentsentry run: one command in a sandbox that ends with it. */
#include <sys/wait.h>

#include "cli/commands.h"
#include "cli/run/foreground.h"
#include "launcher/limits/cgroup.h"
#include "launcher/notices.h"
#include "launcher/sandbox.h"
#include "support/say.h"

struct run {
    struct sandbox sandbox;
    struct foreground foreground;
    struct guest_command guest;
    struct limit_cgroup cgroup;
    const char **arguments;
};

static void on_ended(struct guest_command *guest, const struct command_end *end)
{
    struct run *run = container_of(guest, struct run, guest);
    struct error error;
    int exit_code = command_end_explain(end, run->arguments[0], run->sandbox.plan.directory, &error);

    foreground_return_terminal(&run->foreground);
    if (end->error)
        sandbox_fail(&run->sandbox, exit_code, &error);
    else
        sandbox_stop(&run->sandbox, WIFSIGNALED(end->status) ? END_SIGNALED : END_EXITED, exit_code);
}

static void on_signal(struct foreground *foreground, int signo, enum signal_scope scope)
{
    struct run *run = container_of(foreground, struct run, foreground);

    sandbox_signal(&run->sandbox, &run->guest, signo, scope);
}

static int spawn_command(struct run *run, struct error *error)
{
    struct sandbox *sandbox = &run->sandbox;
    struct foreground *foreground = &run->foreground;

    if (foreground_begin(foreground, sandbox->loop, sandbox->settings->force_terminal, error) < 0)
        return -1;
    sandbox->recorder.says_at_end = foreground->terminal;

    const struct command command = {
        .arguments = run->arguments,
        .environment = (const char *[]){ NULL },
        .directory = "",
        .terminal_mask = foreground->terminal_mask,
    };
    int result = sandbox_spawn(sandbox, &run->guest, &command, foreground->streams);
    if (result < 0)
        return error_set_errno(error, result, "cannot start %s", run->arguments[0]);
    foreground_release_streams(foreground);
    return 0;
}

/* Whichever process the host chose, the sentry included, the limit is the reason for how the run ended. */
static void take_cgroups_verdict(struct run *run)
{
    const struct reported_event reported = { .event = { .kind = EVENT_LIMIT, .number = LIMIT_MEMORY },
                                             .process = "agentsentry" };

    limit_cgroup_lift_cpu(&run->cgroup);
    if (run->sandbox.outcome.reason == END_MEMORY || !limit_cgroup_ran_out(&run->cgroup))
        return;
    run->sandbox.is_stopping = false;
    run->sandbox.outcome.error = NULL;
    notices_record(&run->sandbox, &reported);
}

static int run_in_sandbox(struct settings *settings, const char **arguments)
{
    struct run run = { .foreground.on_signal = on_signal, .guest.ended = on_ended, .arguments = arguments };
    struct error error;

    limit_cgroup_enter(&run.cgroup, &settings->policy.limits);
    if (sandbox_start(&run.sandbox, settings) == 0) {
        if (spawn_command(&run, &error) < 0)
            sandbox_fail(&run.sandbox, EXIT_OUR_FAILURE, &error);
        sandbox_wait(&run.sandbox);
        take_cgroups_verdict(&run);
        foreground_end(&run.foreground, run.sandbox.loop);
    }

    int status = sandbox_finish(&run.sandbox);
    limit_cgroup_leave(&run.cgroup);
    return status;
}

int command_run(const struct invocation *call, struct error *error)
{
    CLEANUP(settings_free) struct settings settings = { 0 };

    settings_init(&settings);
    if (invocation_apply(call, &settings, error) < 0)
        return -1;
    return run_in_sandbox(&settings, (const char **)call->rest);
}

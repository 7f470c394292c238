/* agentsentry run: a sandbox that ends with its command, here or in the background. */
#include "cli/commands.h"
#include "cli/life/detach.h"
#include "cli/run/foreground.h"
#include "support/say.h"

struct run {
    struct sandbox *sandbox;
    struct detached *detached; /* or NULL */
    struct foreground foreground;
    /* For a sandbox with no command. */
    struct control_call readiness;
    struct signal_watch signals;
};

static void go_to_background(struct run *run)
{
    struct error error;

    if (run->detached && detach_complete(run->detached, sandbox_state(run->sandbox), &error) < 0)
        sandbox_fail(run->sandbox, &error);
}

static void on_started(struct foreground *foreground)
{
    go_to_background(container_of(foreground, struct run, foreground));
}

static void on_ready(struct control_call *call)
{
    struct run *run = container_of(call, struct run, readiness);

    if (call->result)
        go_to_background(run);
    else
        sandbox_fail(run->sandbox, &call->error);
    control_call_end(call);
}

static void on_signal(struct signal_watch *signals, int signo, enum signal_scope scope)
{
    sandbox_end(container_of(signals, struct run, signals)->sandbox, signo);
}

/* Its first figures show that the sentry is up. */
static void idle(struct run *run)
{
    struct loop *loop = sandbox_loop(run->sandbox);
    struct error error;

    if (signal_watch_begin(&run->signals, loop, &error) < 0)
        sandbox_fail(run->sandbox, &error);
    else if (control_call_begin(&run->readiness, loop, sandbox_connect(run->sandbox), "stats", json_object(), NULL) < 0)
        sandbox_fail(run->sandbox, &run->readiness.error);
    sandbox_wait(run->sandbox);
    control_call_end(&run->readiness);
    signal_watch_end(&run->signals, loop);
}

static void serve(struct run *run, const char **arguments)
{
    if (run->detached) {
        run->foreground.error_stream = run->detached->error_stream;
        sandbox_offer_input(run->sandbox, run->detached->input);
    }
    if (arguments)
        foreground_serve(&run->foreground, run->sandbox,
                         &(struct spawn){ .command.arguments = arguments, .is_main = true });
    else
        idle(run);
}

static int run_in_sandbox(struct settings *settings, const char **arguments, struct detached *detached)
{
    struct run run = {
        .sandbox = sandbox_new(settings),
        .detached = detached,
        .foreground = { .started = on_started, .forces_terminal = settings->force_terminal },
        .readiness.answered = on_ready,
        .signals.caught = on_signal,
    };

    if (run.sandbox && sandbox_start(run.sandbox) == 0)
        serve(&run, arguments);
    return run.sandbox ? sandbox_finish(run.sandbox) : EXIT_OUR_FAILURE;
}

int command_run(const struct invocation *call, struct error *error)
{
    CLEANUP(settings_free) struct settings settings = { 0 };
    const char **arguments = call->rest && *call->rest ? (const char **)call->rest : NULL;
    struct detached detached;
    int status;

    settings_init(&settings);
    if (invocation_apply(call, &settings, error) < 0)
        return -1;
    if (!call->detach && !arguments)
        return error_set(error, "no command to run; give one after --, as in `agentsentry run -- make test`");
    if (!call->detach)
        return run_in_sandbox(&settings, arguments, NULL);

    settings.is_detached = true;
    if (detach(&detached, &settings, &status)) {
        status = run_in_sandbox(&settings, arguments, &detached);
        detach_end(&detached);
    }
    return status;
}

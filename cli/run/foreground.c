#include "cli/run/foreground.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "support/say.h"

static void on_signal(struct signal_watch *signals, int signo, enum signal_scope scope)
{
    control_call_signal(&container_of(signals, struct foreground, signals)->call, signo, scope);
}

static void on_guard_lost(struct terminal_lender *lender)
{
    say("the process that guards the terminal's mode was killed, so the command was ended");
    control_call_signal(&container_of(lender, struct foreground, lender)->call, SIGKILL, SIGNAL_SCOPE_SESSION);
}

static void say_notes(struct foreground *foreground)
{
    for (size_t index = 0; index < foreground->notes.count; index++)
        say("%s", foreground->notes.items[index]);
    strings_free(&foreground->notes);
}

static void on_notified(struct control_call *call, const char *method, json_t *params)
{
    struct foreground *foreground = container_of(call, struct foreground, call);

    if (strcmp(method, "started") == 0 && foreground->started)
        foreground->started(foreground);
    if (strcmp(method, "note") == 0 && !foreground->is_quiet)
        strings_add(&foreground->notes, json_text_at(params, "text", ""));
    if (!foreground->terminal)
        say_notes(foreground);
}

/* The terminal's last output comes from the sentry, which may end as soon as we hang up. */
static void on_answered(struct control_call *call)
{
    struct foreground *foreground = container_of(call, struct foreground, call);

    terminal_detach(TAKE(foreground->terminal));
    say_notes(foreground);
    connection_close(&call->connection);
    if (!foreground->sandbox)
        loop_stop(foreground->loop);
    else if (!call->result)
        sandbox_fail(foreground->sandbox, &call->error);
}

/* So that a pipe's other end sees when the guest closes it. */
static void release_streams(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDOUT_FILENO; fd++)
        dup2(nothing, fd);
}

static int begin(struct foreground *foreground, struct loop *loop, int socket, struct spawn *spawn, struct error *error)
{
    int streams[] = { STDIN_FILENO, STDOUT_FILENO, foreground->error_stream ?: STDERR_FILENO };
    AUTO_CLOSE int fd = socket;

    foreground->loop = loop;
    foreground->signals.caught = on_signal;
    foreground->lender.guard_lost = on_guard_lost;
    foreground->call = (struct control_call){ .notified = on_notified, .answered = on_answered };
    if (signal_watch_begin(&foreground->signals, loop, error) < 0 ||
        terminal_attach(loop, &foreground->lender, streams, foreground->forces_terminal, &spawn->command.terminal_mask,
                        &foreground->terminal, error) < 0)
        return -1;
    if (control_call_begin(&foreground->call, loop, fd < 0 ? fd : take_fd(&fd), "spawn", spawn_to_json(spawn),
                           streams) < 0) {
        *error = foreground->call.error;
        return -1;
    }
    if (!foreground->terminal)
        release_streams();
    return 0;
}

static void end(struct foreground *foreground)
{
    terminal_detach(TAKE(foreground->terminal));
    say_notes(foreground);
    control_call_end(&foreground->call);
    signal_watch_end(&foreground->signals, foreground->loop);
}

void foreground_serve(struct foreground *foreground, struct sandbox *sandbox, struct spawn *spawn)
{
    struct error error;

    foreground->sandbox = sandbox;
    if (begin(foreground, sandbox_loop(sandbox), sandbox_connect(sandbox), spawn, &error) < 0)
        sandbox_fail(sandbox, &error);
    sandbox_wait(sandbox);
    end(foreground);
}

/* A sandbox that goes away without a word has taken the command with it. */
static int explain_end(const struct control_call *call)
{
    const char *failure = call->result ? json_text_at(call->result, "error", NULL) : call->error.message;

    if (failure)
        say("%s", failure);
    if (!call->result)
        return call->code == -ECONNRESET ? EXIT_SIGNAL_BASE + SIGKILL : EXIT_OUR_FAILURE;
    return (int)json_integer_at(call->result, "exit_code");
}

int foreground_run(struct foreground *foreground, int socket, struct spawn *spawn, json_t **result)
{
    struct loop *loop = loop_new();
    struct error error = { "out of memory or descriptors" };
    int status;

    if (loop && begin(foreground, loop, socket, spawn, &error) == 0) {
        loop_run(loop);
        status = explain_end(&foreground->call);
    } else {
        status = say_failure(&error);
    }
    if (result)
        *result = json_incref(foreground->call.result);
    end(foreground);
    loop_free(loop);
    return status;
}

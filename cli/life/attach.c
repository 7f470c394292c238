/* agentsentry attach: shows a detached run's output from now on, and passes on keys and signals. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/commands.h"
#include "cli/life/follow.h"
#include "cli/life/reach.h"
#include "cli/run/signals.h"
#include "cli/terminal/streams.h"
#include "support/say.h"

#define INTERVAL (10 * NS_PER_MS)
#define CONTROL_KEY(letter) ((letter) - '@')

struct attachment {
    struct loop *loop;
    struct follower follower;
    struct control_call wait;
    struct signal_watch signals;
    struct loop_timer timer;
    int input; /* the command's, until ours has ended; or -1 */
    struct buffer typed;
    struct winsize size;
    bool takes_keys, has_half_a_sequence, has_left;
    struct error *error;
    int result;
};

static void leave(struct attachment *attachment)
{
    attachment->has_left = true;
    loop_stop(attachment->loop);
}

/* Ctrl-P is held back until the next key shows whether it begins Ctrl-P Ctrl-Q. */
static void take_keys(struct attachment *attachment, const char *keys, size_t count)
{
    for (const char *key = keys; key < keys + count && !attachment->has_left; key++) {
        if (attachment->has_half_a_sequence && *key == CONTROL_KEY('Q')) {
            leave(attachment);
            return;
        }
        if (attachment->has_half_a_sequence)
            buffer_append_char(&attachment->typed, CONTROL_KEY('P'));
        attachment->has_half_a_sequence = attachment->takes_keys && *key == CONTROL_KEY('P');
        if (!attachment->has_half_a_sequence)
            buffer_append_char(&attachment->typed, *key);
    }
}

/* Keys are read even while the command takes none, so that the user can always leave. Returns whether any went. */
static bool pass_input(struct attachment *attachment)
{
    struct buffer *typed = &attachment->typed;
    char keys[4 * KIB];

    if ((attachment->takes_keys || !typed->size) && poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) > 0) {
        long count = attachment->takes_keys ? console_read(attachment->follower.consoles, keys, sizeof(keys))
                                            : host_result(read(STDIN_FILENO, keys, sizeof(keys)));
        if (count > 0)
            take_keys(attachment, keys, count);
        else if (count != -EAGAIN)
            close_variable(&attachment->input);
    }

    long sent = typed->size ? write(attachment->input, typed->data, typed->size) : 0;
    if (sent > 0)
        buffer_drop_front(typed, sent);
    return sent > 0;
}

static void pass_size(struct attachment *attachment)
{
    struct winsize size;

    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row ||
        (size.ws_row == attachment->size.ws_row && size.ws_col == attachment->size.ws_col))
        return;
    attachment->size = size;
    ioctl(attachment->input, TIOCSWINSZ, &size);
}

static void on_timer(struct loop_timer *timer)
{
    struct attachment *attachment = container_of(timer, struct attachment, timer);
    bool may_grow = log_has_writer(&attachment->follower.log);

    if (attachment->takes_keys)
        pass_size(attachment);

    bool has_passed = attachment->input >= 0 && pass_input(attachment);
    attachment->result = follower_show(&attachment->follower, attachment->error);
    if (attachment->result < 0 || (attachment->result == 0 && !may_grow && !attachment->wait.answered))
        loop_stop(attachment->loop);
    loop_timer_set(attachment->loop, timer, deadline_after(attachment->result || has_passed ? 0 : INTERVAL));
}

/* The sandbox is to outlive a terminal that closes. */
static void on_signal(struct signal_watch *signals, int signo, enum signal_scope scope)
{
    struct attachment *attachment = container_of(signals, struct attachment, signals);

    if (signo == SIGHUP)
        leave(attachment);
    else
        control_call_signal(&attachment->wait, signo, scope);
}

static void on_end(struct control_call *call)
{
    connection_close(&call->connection);
}

static int begin(struct attachment *attachment, const char *name, struct error *error)
{
    AUTO_STATE struct sandbox_state state = STATE_CLOSED;
    AUTO_CALL struct control_call input = { 0 };
    const int streams[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO };
    int socket = reach_connect(&state, name, error);

    if (socket < 0)
        return -1;
    if (control_ask(&input, socket, "input", json_object(), ANSWER_PATIENCE) < 0)
        return error_set(error, "%s: %s", name, input.error.message);
    attachment->input = input.connection.fds.count ? take_fd(&input.connection.fds.fds[0]) : -1;
    attachment->takes_keys = isatty(attachment->input) && (streams_find_terminal(streams, 3) == 3);
    socket = reach_connect(&state, name, error);
    if (socket < 0)
        return -1;
    if (control_call_begin(&attachment->wait, attachment->loop, socket, "wait", json_object(), NULL) < 0)
        return error_set(error, "%s: %s", name, attachment->wait.error.message);
    if (follower_begin(&attachment->follower, &state, attachment->loop, attachment->takes_keys, error) < 0 ||
        signal_watch_begin(&attachment->signals, attachment->loop, error) < 0)
        return -1;
    follower_keep_tail(&attachment->follower, 0);
    if (isatty(STDERR_FILENO))
        say("attached to %s; %s", name,
            attachment->takes_keys ? "leave with Ctrl-P Ctrl-Q"
                                   : "Ctrl-C goes to its command, unlike in `agentsentry logs -f`");
    if (attachment->takes_keys)
        console_make_raw(attachment->follower.consoles, false);
    signal(SIGPIPE, SIG_IGN);
    loop_timer_set(attachment->loop, &attachment->timer, monotonic_now());
    return 0;
}

int command_attach(const struct invocation *call, struct error *error)
{
    struct attachment attachment = {
        .loop = loop_new(),
        .follower.log = LOG_CLOSED,
        .wait.answered = on_end,
        .signals.caught = on_signal,
        .timer.expired = on_timer,
        .input = -1,
        .error = error,
    };

    attachment.result = attachment.loop ? begin(&attachment, call->id, error) : error_set(error, "out of memory");
    if (attachment.result == 0)
        loop_run(attachment.loop);

    const json_t *exit_code = json_object_get(attachment.wait.result, "exit_code");
    int status = exit_code ? (int)json_integer_value(exit_code) : EXIT_SIGNAL_BASE + SIGKILL;
    follower_end(&attachment.follower);
    control_call_end(&attachment.wait);
    signal_watch_end(&attachment.signals, attachment.loop);
    loop_free(attachment.loop);
    buffer_free(&attachment.typed);
    close_variable(&attachment.input);
    if (attachment.result < 0)
        return -1;
    return attachment.has_left ? 0 : status;
}

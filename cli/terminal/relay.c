/* The user's side of the relay. Whatever the sentry sends is only ever filtered and shown, or taken as a switch. */
#include "cli/terminal/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/terminal/console.h"
#include "cli/terminal/streams.h"
#include "gofer/protocol/terminal.h"

/* No signal says that a running job has been brought to the foreground. */
#define FOREGROUND_CHECK_INTERVAL (100 * NS_PER_MS)
#define ALL_STREAMS 7U
#define DRAIN_PATIENCE_MS 1000
/* More than a full socket holds, so only a sentry that never stops reaches it. */
#define DRAIN_MESSAGES_MAX 4096

struct terminal {
    struct loop *loop;
    struct terminal_lender *lender;
    struct console console;
    /* A further terminal among the output streams. The guest has it as a plain stream, whose bytes are all output. */
    struct terminal *next;
    bool is_further;
    int socket, sentry_end, signals;
    sigset_t signal_set;
    struct loop_watch input_watch, output_watch, socket_watch, signal_watch;
    struct loop_timer input_timer;
    bool is_taken, translates_newlines;
    bool guest_is_reading;
};

static bool is_terminal(const struct terminal *terminal)
{
    return terminal->console.kind != CONSOLE_OUTPUT;
}

static void report(const struct terminal *terminal, enum terminal_report type, const void *payload, size_t size)
{
    uint8_t header = type;
    struct iovec parts[] = { { &header, sizeof(header) }, { (void *)payload, size } };

    sendmsg(terminal->socket, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) }, MSG_NOSIGNAL);
}

static struct terminal_size window_size(const struct terminal *terminal)
{
    struct terminal_size size = { .rows = 24, .columns = 80 };

    if (ioctl(terminal->console.input, TIOCGWINSZ, &size) < 0)
        ioctl(terminal->console.output, TIOCGWINSZ, &size);
    return size;
}

static void report_size(const struct terminal *terminal)
{
    struct terminal_size size = window_size(terminal);
    report(terminal, TERMINAL_RESIZE, &size, sizeof(size));
}

static void relay_input(struct terminal *terminal)
{
    char bytes[TERMINAL_PAYLOAD_MAX];

    long count = console_read(&terminal->console, bytes, sizeof(bytes));
    if (count == -EAGAIN || count == -EINTR)
        return;
    loop_unwatch(terminal->loop, &terminal->input_watch);
    terminal->guest_is_reading = false;
    bool is_edited = is_terminal(terminal) && !terminal->is_taken;
    report(terminal, is_edited ? TERMINAL_EDITED : TERMINAL_KEYS, bytes, MAX(count, 0));
}

/* In the background, input belongs to the shell. A guest that insists gets the run stopped, by SIGTTIN, as usual. */
static bool defer_input(struct terminal *terminal)
{
    if (terminal->guest_is_reading || !console_is_in_background(&terminal->console))
        return false;
    loop_unwatch(terminal->loop, &terminal->input_watch);
    loop_timer_set(terminal->loop, &terminal->input_timer, deadline_after(FOREGROUND_CHECK_INTERVAL));
    return true;
}

static void on_input(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, input_watch);

    if (!defer_input(terminal))
        relay_input(terminal);
}

static void await_input(struct terminal *terminal)
{
    loop_timer_cancel(terminal->loop, &terminal->input_timer);
    if (defer_input(terminal))
        return;
    if (loop_watch(terminal->loop, &terminal->input_watch, terminal->console.input, EPOLLIN) < 0 ||
        console_is_in_background(&terminal->console))
        relay_input(terminal);
}

static void on_input_timer(struct loop_timer *timer)
{
    await_input(container_of(timer, struct terminal, input_timer));
}

/* Returns once the run is continued, or at once if no shell is there to continue it. */
static void suspend(struct terminal *terminal, bool with_whole_job)
{
    sigset_t stop;

    report(terminal, TERMINAL_STOP, NULL, 0);
    for (struct terminal *each = terminal; each; each = each->next)
        console_give_back(&each->console);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    kill(with_whole_job ? 0 : getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    if (terminal->is_taken)
        console_make_raw(&terminal->console, terminal->translates_newlines);
    for (struct terminal *each = terminal; each; each = each->next)
        console_take_again(&each->console);
    report_size(terminal);
    report(terminal, TERMINAL_CONTINUE, NULL, 0);
}

static void on_signal(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, signal_watch);
    struct signalfd_siginfo signal;

    if (read(terminal->signals, &signal, sizeof(signal)) != sizeof(signal))
        return;
    if (signal.ssi_signo == SIGTSTP)
        suspend(terminal, false);
    else if (signal.ssi_signo == SIGCONT && terminal->is_taken)
        console_make_raw(&terminal->console, terminal->translates_newlines);
    report_size(terminal);
}

static void on_guard_lost(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, console.guard.watch);

    terminal->is_taken = false;
    console_give_back(&terminal->console);
    terminal->lender->guard_lost(terminal->lender);
}

/* A guest can stop itself at will. With nobody at the keys, that would stop the caller's job, and --timeout, for good.
 */
static void follow_stopped_command(struct terminal *terminal, bool may_go_on)
{
    if (console_user_has_acted(&terminal->console))
        suspend(terminal, true);
    else if (may_go_on)
        report(terminal, TERMINAL_CONTINUE, NULL, 0);
}

static void serve_request(struct terminal *terminal, char request, bool flag)
{
    if (request == TERMINAL_WANT_INPUT) {
        terminal->guest_is_reading |= flag;
        await_input(terminal);
    } else if (request == TERMINAL_TAKE && is_terminal(terminal)) {
        terminal->is_taken = true;
        terminal->translates_newlines = flag;
        console_make_raw(&terminal->console, flag);
    } else if (request == TERMINAL_SUSPEND && is_terminal(terminal)) {
        follow_stopped_command(terminal, flag);
    }
}

/* Takes one message, and queues its output. False once the sentry has closed its end. */
static bool receive(struct terminal *terminal, bool serves_requests)
{
    char message[1 + TERMINAL_PAYLOAD_MAX];

    long size = host_result(read(terminal->socket, message, sizeof(message)));
    if (size > 0 && terminal->is_further)
        console_show(&terminal->console, message, size);
    else if (size > 1 && message[0] == TERMINAL_OUTPUT)
        console_show(&terminal->console, message + 1, size - 1);
    else if (size > 1 && serves_requests)
        serve_request(terminal, message[0], message[1]);
    return size > 0 || size == -EAGAIN;
}

static void on_message(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, socket_watch);

    bool is_open = receive(terminal, true);
    bool is_stalled = !console_flush(&terminal->console) &&
                      loop_watch(terminal->loop, &terminal->output_watch, terminal->console.output, EPOLLOUT) == 0;
    if (!is_open || is_stalled)
        loop_unwatch(terminal->loop, watch);
}

static void on_output_room(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, output_watch);

    if (console_flush(&terminal->console) &&
        loop_watch(terminal->loop, &terminal->socket_watch, terminal->socket, EPOLLIN) == 0)
        loop_unwatch(terminal->loop, watch);
}

static int greet(const struct terminal *terminal)
{
    struct terminal_hello hello = { .size = window_size(terminal), .is_terminal = is_terminal(terminal) };

    hello.has_mode = is_terminal(terminal) && !console_is_in_background(&terminal->console) &&
                     ioctl(terminal->console.input, TCGETS, &hello.mode) == 0;
    return write(terminal->socket, &hello, sizeof(hello)) < 0 ? -errno : 0;
}

static int watch_signals(struct terminal *terminal)
{
    sigaddset(&terminal->signal_set, SIGWINCH);
    sigaddset(&terminal->signal_set, SIGTSTP);
    sigaddset(&terminal->signal_set, SIGCONT);
    sigprocmask(SIG_BLOCK, &terminal->signal_set, NULL);
    terminal->signals = signalfd(-1, &terminal->signal_set, SFD_NONBLOCK | SFD_CLOEXEC);
    return terminal->signals < 0 ? -errno
                                 : loop_watch(terminal->loop, &terminal->signal_watch, terminal->signals, EPOLLIN);
}

static int connect_relay(struct terminal *terminal)
{
    int type = terminal->is_further ? SOCK_STREAM : SOCK_SEQPACKET, ends[2];

    if (socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    terminal->socket = ends[0];
    terminal->sentry_end = ends[1];

    int result = terminal->is_further ? (int)host_result(shutdown(terminal->socket, SHUT_WR)) : greet(terminal);
    if (result == 0 && !terminal->is_further)
        result = watch_signals(terminal);
    return result < 0 ? result : loop_watch(terminal->loop, &terminal->socket_watch, terminal->socket, EPOLLIN);
}

static struct terminal *terminal_new(struct loop *loop, struct terminal_lender *lender, bool is_further)
{
    struct terminal *terminal = NEW(struct terminal);

    if (terminal)
        *terminal = (struct terminal){
            .loop = loop,
            .lender = lender,
            .is_further = is_further,
            .socket = -1,
            .sentry_end = -1,
            .signals = -1,
            .input_watch.ready = on_input,
            .output_watch.ready = on_output_room,
            .socket_watch.ready = on_message,
            .signal_watch.ready = on_signal,
            .input_timer.expired = on_input_timer,
        };
    return terminal;
}

/* Takes the place of the streams in `mask`. They are one terminal, unless -t has forced that on them. */
static int stand_in(struct terminal *terminal, int streams[3], unsigned mask, enum console_kind kind)
{
    int first = streams[__builtin_ctz(mask)];
    bool is_forced = kind == CONSOLE_OUTPUT && !terminal->is_further;
    int input = is_forced ? fcntl(first, F_DUPFD_CLOEXEC, 3) : stream_open_terminal(first);
    int output = is_forced ? stream_open_output(streams[STDOUT_FILENO]) : fcntl(input, F_DUPFD_CLOEXEC, 3);

    int result = console_open(&terminal->console, terminal->loop, input, output, kind, on_guard_lost);
    if (result == 0)
        result = connect_relay(terminal);
    for (int i = 0; result == 0 && i < 3; i++)
        if (mask & (1U << i))
            streams[i] = terminal->sentry_end;
    return result;
}

int terminal_attach(struct loop *loop, struct terminal_lender *lender, int streams[3], bool force, unsigned *mask,
                    struct terminal **result, struct error *error)
{
    unsigned found = streams_find_terminal(streams, ALL_STREAMS), left = ALL_STREAMS;
    enum console_kind kind = force && (found & 3) != 3 ? CONSOLE_OUTPUT : found & 1 ? CONSOLE_OURS : CONSOLE_OTHERS;
    struct terminal **link = result;

    *mask = found = force ? ALL_STREAMS : found;
    for (*result = NULL; found; link = &(*link)->next, kind = CONSOLE_OUTPUT) {
        *link = terminal_new(loop, lender, link != result);
        int outcome = *link ? stand_in(*link, streams, found, kind) : -ENOMEM;
        if (outcome < 0) {
            terminal_detach(TAKE(*result));
            return error_set_errno(error, outcome, "cannot attach the terminal");
        }
        left &= ~found;
        found = streams_find_terminal(streams, left);
    }
    return 0;
}

/* Once we stop talking, the sentry sends what it still has and closes its end. Of a plain stream it keeps nothing. */
static void drain(struct terminal *terminal)
{
    struct pollfd socket = { .fd = terminal->socket, .events = POLLIN };

    close_variable(&terminal->sentry_end);
    if (shutdown(terminal->socket, SHUT_WR) < 0)
        return;
    for (size_t budget = DRAIN_MESSAGES_MAX; budget > 0; budget--) {
        console_flush_all(&terminal->console);
        if (poll(&socket, 1, terminal->is_further ? 0 : DRAIN_PATIENCE_MS) <= 0 || !receive(terminal, false))
            return;
    }
}

static void terminal_free(struct terminal *terminal)
{
    drain(terminal);
    loop_timer_cancel(terminal->loop, &terminal->input_timer);
    loop_unwatch(terminal->loop, &terminal->input_watch);
    loop_unwatch(terminal->loop, &terminal->output_watch);
    loop_unwatch(terminal->loop, &terminal->socket_watch);
    loop_unwatch(terminal->loop, &terminal->signal_watch);
    console_close(&terminal->console);
    close_variable(&terminal->socket);
    close_variable(&terminal->signals);
    sigprocmask(SIG_UNBLOCK, &terminal->signal_set, NULL);
    mem_free(terminal);
}

void terminal_detach(struct terminal *terminal)
{
    while (terminal) {
        struct terminal *next = terminal->next;

        terminal_free(terminal);
        terminal = next;
    }
}

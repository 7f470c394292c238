/* The user's side of the terminal relay. Whatever the sentry sends is only ever written out or treated as a switch. */
#include "cli/terminal.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "cli/terminal_mode.h"
#include "gofer/protocol/terminal.h"

/* No signal says that a running job has been brought to the foreground. */
#define FOREGROUND_CHECK_INTERVAL (100 * NS_PER_MS)
#define DRAIN_PATIENCE_MS 1000
/* More than a full socket holds, so only a sentry that never stops reaches it. */
#define DRAIN_MESSAGES_MAX 4096

struct terminal {
    struct loop *loop;
    struct terminal_lender *lender;
    int input, output; /* descriptions of our own where that can be had, which are then non-blocking */
    int socket, sentry_end, signals;
    sigset_t signal_set;
    struct loop_watch input_watch, output_watch, socket_watch, signal_watch;
    struct loop_timer input_timer;
    struct raw_mode raw;
    bool is_terminal, is_taken, translates_newlines;
    bool guest_is_reading;
    uint8_t message[1 + TERMINAL_PAYLOAD_MAX]; /* the latest from the sentry */
    size_t written, message_size;
};

static void report(const struct terminal *terminal, enum terminal_report type, const void *payload, size_t size)
{
    uint8_t header = type;
    struct iovec parts[] = { { &header, sizeof(header) }, { (void *)payload, size } };

    sendmsg(terminal->socket, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) }, MSG_NOSIGNAL);
}

static bool is_in_background(const struct terminal *terminal)
{
    pid_t foreground = terminal->is_terminal ? tcgetpgrp(terminal->input) : -1;
    return foreground > 0 && foreground != getpgrp();
}

static struct terminal_size window_size(const struct terminal *terminal)
{
    struct terminal_size size = { .rows = 24, .columns = 80 };

    if (ioctl(terminal->input, TIOCGWINSZ, &size) < 0)
        ioctl(terminal->output, TIOCGWINSZ, &size);
    return size;
}

static void report_size(const struct terminal *terminal)
{
    struct terminal_size size = window_size(terminal);
    report(terminal, TERMINAL_RESIZE, &size, sizeof(size));
}

static void relay_input(struct terminal *terminal)
{
    uint8_t bytes[TERMINAL_PAYLOAD_MAX];

    long count = host_result(read(terminal->input, bytes, sizeof(bytes)));
    if (count == -EAGAIN || count == -EINTR)
        return;
    loop_unwatch(terminal->loop, &terminal->input_watch);
    terminal->guest_is_reading = false;
    bool is_edited = terminal->is_terminal && !terminal->is_taken;
    report(terminal, is_edited ? TERMINAL_EDITED : TERMINAL_KEYS, bytes, MAX(count, 0));
}

/* In the background, input belongs to the shell. A guest that insists gets the run stopped, by SIGTTIN, as usual. */
static bool defer_input(struct terminal *terminal)
{
    if (terminal->guest_is_reading || !is_in_background(terminal))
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
    if (loop_watch(terminal->loop, &terminal->input_watch, terminal->input, EPOLLIN) < 0 || is_in_background(terminal))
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
    raw_mode_leave(&terminal->raw);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    kill(with_whole_job ? 0 : getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    if (terminal->is_taken)
        raw_mode_enter(&terminal->raw, terminal->translates_newlines);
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
        raw_mode_enter(&terminal->raw, terminal->translates_newlines);
    report_size(terminal);
}

static void on_guard_lost(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, raw.guard_watch);

    terminal->is_taken = false;
    raw_mode_leave(&terminal->raw);
    terminal->lender->guard_lost(terminal->lender);
}

/* False if the terminal takes no more for now. Output to one that has gone is dropped. */
static bool write_output(struct terminal *terminal)
{
    while (terminal->written < terminal->message_size) {
        long count = host_result(
            write(terminal->output, terminal->message + terminal->written, terminal->message_size - terminal->written));
        if (count == -EAGAIN)
            return false;
        if (count != -EINTR)
            terminal->written = count < 0 ? terminal->message_size : terminal->written + count;
    }
    return true;
}

/* Returns the message's size, 0 once the sentry has closed its end, or -EAGAIN. Output is left for write_output(). */
static long receive(struct terminal *terminal)
{
    long size = host_result(read(terminal->socket, terminal->message, sizeof(terminal->message)));

    terminal->written = 1;
    terminal->message_size = size > 0 && terminal->message[0] == TERMINAL_OUTPUT ? (size_t)size : 0;
    return size == -EAGAIN || size > 0 ? size : 0;
}

static void serve_request(struct terminal *terminal, uint8_t request, bool flag)
{
    if (request == TERMINAL_WANT_INPUT) {
        terminal->guest_is_reading |= flag;
        await_input(terminal);
    } else if (request == TERMINAL_TAKE && terminal->is_terminal) {
        terminal->is_taken = true;
        terminal->translates_newlines = flag;
        raw_mode_enter(&terminal->raw, flag);
    } else if (request == TERMINAL_SUSPEND && terminal->is_taken) {
        suspend(terminal, true);
    }
}

static void on_message(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, socket_watch);

    long size = receive(terminal);
    if (size > 1)
        serve_request(terminal, terminal->message[0], terminal->message[1]);
    bool is_stalled =
        !write_output(terminal) && loop_watch(terminal->loop, &terminal->output_watch, terminal->output, EPOLLOUT) == 0;
    if (size == 0 || is_stalled)
        loop_unwatch(terminal->loop, watch);
}

static void on_output_room(struct loop_watch *watch, uint32_t events)
{
    struct terminal *terminal = container_of(watch, struct terminal, output_watch);

    if (write_output(terminal) && loop_watch(terminal->loop, &terminal->socket_watch, terminal->socket, EPOLLIN) == 0)
        loop_unwatch(terminal->loop, watch);
}

/* The bits of the streams that are the same terminal as the first that is one. */
static unsigned find_terminal(const int streams[3])
{
    unsigned mask = 0;
    dev_t device = 0;

    for (int i = 0; i < 3; i++) {
        struct stat status;
        if (!isatty(streams[i]) || fstat(streams[i], &status) < 0 || (mask && status.st_rdev != device))
            continue;
        device = status.st_rdev;
        mask |= 1U << i;
    }
    return mask;
}

/* O_NONBLOCK on an inherited description would reach the user's shell. */
static int open_own_description(int fd)
{
    const int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
    char name[PATH_MAX];
    unsigned number;

    bool is_master = ioctl(fd, TIOCGPTN, &number) == 0;
    int own = !is_master && ttyname_r(fd, name, sizeof(name)) == 0 ? open(name, flags) : -1;
    if (own < 0 && !is_master && tcgetsid(fd) == getsid(0))
        own = open("/dev/tty", flags);
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

/* The same for -t on a pipe. */
static int open_own_output(int fd)
{
    char name[sizeof("/proc/self/fd/-2147483648")];
    struct stat status;

    snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
    int own = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? open(name, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

static int greet(const struct terminal *terminal)
{
    struct terminal_hello hello = { .size = window_size(terminal), .is_terminal = terminal->is_terminal };

    hello.has_mode =
        terminal->is_terminal && !is_in_background(terminal) && ioctl(terminal->input, TCGETS, &hello.mode) == 0;
    return write(terminal->socket, &hello, sizeof(hello)) < 0 ? -errno : 0;
}

static int connect_relay(struct terminal *terminal)
{
    int ends[2];

    if (terminal->input < 0 || terminal->output < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    terminal->socket = ends[0];
    terminal->sentry_end = ends[1];
    sigaddset(&terminal->signal_set, SIGWINCH);
    sigaddset(&terminal->signal_set, SIGTSTP);
    sigaddset(&terminal->signal_set, SIGCONT);
    sigprocmask(SIG_BLOCK, &terminal->signal_set, NULL);
    terminal->signals = signalfd(-1, &terminal->signal_set, SFD_NONBLOCK | SFD_CLOEXEC);

    int result = terminal->signals < 0 ? -errno : greet(terminal);
    if (result == 0)
        result = loop_watch(terminal->loop, &terminal->signal_watch, terminal->signals, EPOLLIN);
    return result < 0 ? result : loop_watch(terminal->loop, &terminal->socket_watch, terminal->socket, EPOLLIN);
}

int terminal_attach(struct loop *loop, struct terminal_lender *lender, int streams[3], bool force, unsigned *mask,
                    struct terminal **result, struct error *error)
{
    unsigned found = find_terminal(streams);
    bool is_terminal = !force || (found & 3) == 3;

    *mask = force ? 7 : found;
    *result = NULL;
    if (!*mask)
        return 0;
    struct terminal *terminal = NEW(struct terminal);
    if (!terminal)
        return error_set(error, "out of memory");
    int input =
        is_terminal ? open_own_description(streams[__builtin_ctz(found)]) : fcntl(streams[0], F_DUPFD_CLOEXEC, 3);
    *terminal = (struct terminal){
        .loop = loop,
        .lender = lender,
        .input = input,
        .output = is_terminal ? fcntl(input, F_DUPFD_CLOEXEC, 3) : open_own_output(streams[1]),
        .socket = -1,
        .sentry_end = -1,
        .signals = -1,
        .input_watch.ready = on_input,
        .output_watch.ready = on_output_room,
        .socket_watch.ready = on_message,
        .signal_watch.ready = on_signal,
        .input_timer.expired = on_input_timer,
        .raw = { .fd = input, .loop = loop, .guard_watch.ready = on_guard_lost },
        .is_terminal = is_terminal,
    };
    int outcome = connect_relay(terminal);
    if (outcome < 0) {
        terminal_detach(terminal);
        return error_set_errno(error, outcome, "cannot attach the terminal");
    }
    for (int i = 0; i < 3; i++)
        if (*mask & (1U << i))
            streams[i] = terminal->sentry_end;
    *result = terminal;
    return 0;
}

static bool await_descriptor(int fd, short events, int patience_ms)
{
    return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, patience_ms) > 0;
}

/* Once we stop talking, the sentry sends what it still has and closes its end. */
static void drain(struct terminal *terminal)
{
    close_variable(&terminal->sentry_end);
    if (shutdown(terminal->socket, SHUT_WR) < 0)
        return;
    for (size_t budget = DRAIN_MESSAGES_MAX; budget > 0; budget--) {
        while (!write_output(terminal))
            await_descriptor(terminal->output, POLLOUT, -1);
        if (!await_descriptor(terminal->socket, POLLIN, DRAIN_PATIENCE_MS) || receive(terminal) == 0)
            return;
    }
}

void terminal_detach(struct terminal *terminal)
{
    if (!terminal)
        return;
    drain(terminal);
    raw_mode_leave(&terminal->raw);
    loop_timer_cancel(terminal->loop, &terminal->input_timer);
    loop_unwatch(terminal->loop, &terminal->input_watch);
    loop_unwatch(terminal->loop, &terminal->output_watch);
    loop_unwatch(terminal->loop, &terminal->socket_watch);
    loop_unwatch(terminal->loop, &terminal->signal_watch);
    close_variable(&terminal->input);
    close_variable(&terminal->output);
    close_variable(&terminal->socket);
    close_variable(&terminal->signals);
    sigprocmask(SIG_UNBLOCK, &terminal->signal_set, NULL);
    mem_free(terminal);
}

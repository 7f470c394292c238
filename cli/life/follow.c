#include "cli/life/follow.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/terminal/streams.h"
#include "support/say.h"

static void on_guard_lost(struct loop_watch *watch, uint32_t events)
{
    guard_stop(container_of(watch, struct guard, watch));
}

int follower_begin(struct follower *follower, const struct sandbox_state *state, struct loop *loop, bool takes_keys,
                   struct error *error)
{
    int opened = log_open(&follower->log, state);

    if (opened == -ENOENT)
        return error_set(error, "sandbox %s has no log: only a run with -d keeps one, once its command has started",
                         state->name);
    if (opened < 0)
        return error_set_errno(error, opened, "cannot read the log of sandbox %s", state->name);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        enum console_kind kind = takes_keys && fd == STDOUT_FILENO ? CONSOLE_OURS : CONSOLE_OUTPUT;
        int result = !isatty(fd) ? 0
                                 : console_open(&follower->consoles[fd - 1], loop, stream_open_terminal(fd),
                                                stream_open_terminal(fd), kind, on_guard_lost);
        if (result < 0)
            return error_set_errno(error, result, "cannot attach the terminal");
    }
    return 0;
}

void follower_keep_tail(struct follower *follower, uint64_t lines)
{
    struct log_file *log = &follower->log;
    CLEANUP(log_close) struct log_file ahead = *log;
    struct log_piece piece;
    uint64_t count = 0;
    bool is_in_line = false;

    ahead.folder = fcntl(log->folder, F_DUPFD_CLOEXEC, 0);
    ahead.file = fcntl(log->file, F_DUPFD_CLOEXEC, 0);
    for (size_t size; (size = log_read(lines ? &ahead : log, &piece));) {
        for (size_t at = 0; at < size; at++)
            count += piece.bytes[at] == '\n';
        is_in_line = piece.bytes[size - 1] != '\n';
    }
    count += is_in_line;
    follower->lines_to_skip = lines ? count - MIN(count, lines) : 0;
    log->has_skipped = false;
}

int follower_show(struct follower *follower, struct error *error)
{
    struct log_piece piece;
    size_t size = log_read(&follower->log, &piece), start = 0;

    if (size == 0)
        return 0;
    if (follower->log.has_skipped)
        say("some output is left out here: it came faster than it was shown");
    follower->log.has_skipped = false;
    while (follower->lines_to_skip && start < size)
        follower->lines_to_skip -= piece.bytes[start++] == '\n';

    int fd = piece.stream == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO;
    struct console *console = &follower->consoles[fd - 1];
    int result = console->changes ? 0 : host_write_all(fd, piece.bytes + start, size - start);
    if (console->changes) {
        console_show(console, piece.bytes + start, size - start);
        console_flush_all(console);
    }
    return result < 0 ? error_set_errno(error, result, "cannot write the log's output") : 1;
}

void follower_end(struct follower *follower)
{
    for (size_t index = 0; index < ARRAY_SIZE(follower->consoles); index++)
        if (follower->consoles[index].changes)
            console_close(&follower->consoles[index]);
    log_close(&follower->log);
}

#include "cli/terminal/console.h"

#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"

#define ATTRIBUTES_QUERY "\033[c"
#define RECENTLY (5 * NS_PER_SECOND)

/* The C locale says nothing of the terminal, and most that run under it speak UTF-8. */
static bool locale_rules_out_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale)
        return false;

    const char *encoding = nl_langinfo_l(CODESET, locale);
    bool is_other = strcmp(encoding, "UTF-8") != 0 && strcmp(encoding, "ANSI_X3.4-1968") != 0;
    freelocale(locale);
    return is_other;
}

bool console_is_in_background(const struct console *console)
{
    pid_t foreground = console->kind == CONSOLE_OUTPUT ? -1 : tcgetpgrp(console->input);
    return foreground > 0 && foreground != getpgrp();
}

static bool can_read_answers(const struct console *console)
{
    if (console->kind == CONSOLE_OUTPUT)
        return false;
    pid_t foreground = tcgetpgrp(console->input);
    return foreground > 0 ? foreground == getpgrp() : console->kind == CONSOLE_OURS;
}

long console_read(struct console *console, char *bytes, size_t size)
{
    long count = host_result(read(console->input, bytes, size));

    if (count > 0 && console->kind != CONSOLE_OUTPUT)
        answers_scan(&console->answers, bytes, count);
    return count;
}

bool console_user_has_acted(const struct console *console)
{
    return console->answers.key_time && monotonic_now() - console->answers.key_time < RECENTLY;
}

static void guard_changes(struct console *console)
{
    const struct console_changes *changes = console->changes;

    if (changes->is_raw || changes->filter.has_asked || vt_modes_are_touched(&changes->filter.modes))
        guard_start(&console->guard, console->input, console->output);
}

void console_show(struct console *console, const char *bytes, size_t size)
{
    struct vt_filter *filter = &console->changes->filter;

    if (!console->is_filtered) {
        buffer_append(&console->unwritten, bytes, size);
        return;
    }
    filter->may_ask = can_read_answers(console);
    vt_filter(filter, bytes, size, &console->unwritten);
    console->answers.attributes_owed += filter->attribute_queries;
    filter->attribute_queries = 0;
    guard_changes(console);
}

bool console_flush(struct console *console)
{
    struct buffer *unwritten = &console->unwritten;

    /* After a failed allocation it may end inside a sequence. */
    while (unwritten->size && !unwritten->failed) {
        long count = host_result(write(console->output, unwritten->data, unwritten->size));
        if (count == -EAGAIN)
            return false;
        if (count != -EINTR)
            buffer_drop_front(unwritten, count < 0 ? unwritten->size : (size_t)count);
    }
    buffer_truncate(unwritten, 0);
    return true;
}

void console_flush_all(struct console *console)
{
    while (!console_flush(console))
        poll(&(struct pollfd){ .fd = console->output, .events = POLLOUT }, 1, -1);
}

static struct termios make_raw(struct termios mode, bool translate_newlines)
{
    cfmakeraw(&mode);
    mode.c_oflag = translate_newlines ? OPOST | ONLCR : 0;
    return mode;
}

void console_make_raw(struct console *console, bool translate_newlines)
{
    struct console_changes *changes = console->changes;

    /* tcdrain waits for the foreground, so that the mode to restore is not that of a shell's prompt. */
    if (!changes->is_raw && (tcdrain(console->input) < 0 || tcgetattr(console->input, &changes->saved) < 0))
        return;
    changes->is_raw = true;
    guard_changes(console);

    struct termios raw = make_raw(changes->saved, translate_newlines);
    tcsetattr(console->input, TCSANOW, &raw);
}

/* Works from the background too, and leaves alone a mode that some other program has set since. */
static void leave_raw_mode(struct console *console)
{
    struct console_changes *changes = console->changes;
    struct termios now, raw = make_raw(changes->saved, false);
    sigset_t stop, before;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, &before);
    if (changes->is_raw && tcgetattr(console->input, &now) == 0 && now.c_lflag == raw.c_lflag &&
        now.c_iflag == raw.c_iflag)
        tcsetattr(console->input, TCSANOW, &changes->saved);
    changes->is_raw = false;
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* The shell has the terminal by now, so the guard can read nothing: it only drops what has already come. */
static void tidy_after_death(struct guard *guard)
{
    struct console *console = container_of(guard, struct console, guard);

    leave_raw_mode(console);
    buffer_truncate(&console->unwritten, 0);
    vt_modes_undo(&console->changes->filter.modes, &console->unwritten);
    console_flush_all(console);
    if (console->changes->filter.has_asked)
        tcflush(console->input, TCIFLUSH);
}

void console_give_back(struct console *console)
{
    struct vt_filter *filter = &console->changes->filter;

    console_flush_all(console);
    console->given_back = filter->modes;
    vt_modes_undo(&filter->modes, &console->unwritten);

    bool awaits_answers = filter->has_asked && can_read_answers(console);
    if (awaits_answers) {
        console_make_raw(console, true);
        buffer_append_text(&console->unwritten, ATTRIBUTES_QUERY);
        console->answers.attributes_owed++;
    }
    console_flush_all(console);
    if (awaits_answers)
        answers_discard(&console->answers, console->input);
    filter->has_asked = false;
    console->answers.key_time = 0;
    leave_raw_mode(console);
    guard_stop(&console->guard);
}

void console_take_again(struct console *console)
{
    struct vt_filter *filter = &console->changes->filter;

    if (console_is_in_background(console))
        return;
    vt_modes_redo(&filter->modes, &console->given_back, &console->unwritten);
    filter->has_asked |= vt_modes_report(&filter->modes);
    guard_changes(console);
    console_flush_all(console);
}

int console_open(struct console *console, struct loop *loop, int input, int output, enum console_kind kind,
                 void (*guard_lost)(struct loop_watch *watch, uint32_t events))
{
    *console = (struct console){
        .input = input,
        .output = output,
        .kind = kind,
        .guard = { .loop = loop, .tidy = tidy_after_death, .watch.ready = guard_lost },
    };
    if (input < 0 || output < 0)
        return -EMFILE;
    void *shared = mmap(NULL, sizeof(*console->changes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -errno;
    console->changes = shared;
    console->is_filtered = isatty(output);
    console->changes->filter.parser.is_single_byte = locale_rules_out_utf8();
    return 0;
}

void console_close(struct console *console)
{
    if (console->changes) {
        console_give_back(console);
        munmap(TAKE(console->changes), sizeof(*console->changes));
    }
    buffer_free(&console->unwritten);
    close_variable(&console->input);
    close_variable(&console->output);
}

/*
 * The user's terminal while it is lent: output is filtered, the mode may be made raw, and all is put back, by a guard
 * if this process is killed. Under -t either side may be a pipe or a file, whose bytes are left as they are.
 */
#pragma once

#include <termios.h>

#include "cli/terminal/answers.h"
#include "cli/terminal/guard.h"
#include "cli/terminal/vt_filter.h"

enum console_kind {
    CONSOLE_OUTPUT, /* `input` is no terminal, or not this one */
    CONSOLE_OTHERS, /* one terminal, whose input is for somebody else unless it is our controlling terminal */
    CONSOLE_OURS,   /* one terminal, which is our standard input */
};

/* What there is to put back. It is shared with the guard. */
struct console_changes {
    struct vt_filter filter;
    bool is_raw;
    struct termios saved;
};

struct console {
    int input, output;
    enum console_kind kind;
    bool is_filtered;
    struct console_changes *changes;
    struct vt_modes given_back;
    struct answers answers;
    struct guard guard;
    struct buffer unwritten;
};

/*
 * Takes over both descriptors, which differ. `guard_lost` is called with `guard.watch` if the guard is killed. Returns
 * 0 or a negative errno; call console_close() either way.
 */
int console_open(struct console *console, struct loop *loop, int input, int output, enum console_kind kind,
                 void (*guard_lost)(struct loop_watch *watch, uint32_t events));
/* Gives it back first. */
void console_close(struct console *console);

bool console_is_in_background(const struct console *console);

/* As read(), with a negative errno. */
long console_read(struct console *console, char *bytes, size_t size);
/* Whether a control key, such as Ctrl-Z or Enter, was read in the last few seconds. Answers to queries do not count. */
bool console_user_has_acted(const struct console *console);

/* Queues a guest's output. */
void console_show(struct console *console, const char *bytes, size_t size);
/* Writes what is queued. False if the terminal takes no more for now. Output to one that has gone is dropped. */
bool console_flush(struct console *console);
/* The same, waiting as long as it takes. */
void console_flush_all(struct console *console);

/* Turns raw mode on, or adjusts it. In the background, SIGTTOU first stops this process until it is brought forward. */
void console_make_raw(struct console *console, bool translate_newlines);

/* Undoes the guest's modes, waits for and drops the answers that are still to come, and leaves raw mode. */
void console_give_back(struct console *console);
/* Brings the guest's modes back, unless the run is now in the background. */
void console_take_again(struct console *console);

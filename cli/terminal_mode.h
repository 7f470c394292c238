/* Raw mode on the user's terminal, and the promise to undo it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

#include "base/loop.h"

/* Zero it, and set `fd`, `loop` and `guard_watch.ready`, which is called if the guard is killed. */
struct raw_mode {
    int fd;
    struct loop *loop;
    bool is_on;
    struct termios saved;
    pid_t guard; /* restores the mode if this process is killed */
    int guard_pipe;
    struct loop_watch guard_watch;
};

/* Turns raw mode on, or adjusts it. In the background, SIGTTOU first stops this process until it is brought forward. */
void raw_mode_enter(struct raw_mode *mode, bool translate_newlines);
/* Does nothing unless it is on. */
void raw_mode_leave(struct raw_mode *mode);

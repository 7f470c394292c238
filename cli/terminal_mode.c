#include "cli/terminal_mode.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"

static struct termios make_raw(struct termios mode, bool translate_newlines)
{
    cfmakeraw(&mode);
    mode.c_oflag = translate_newlines ? OPOST | ONLCR : 0;
    return mode;
}

/* Works from the background too, and leaves alone a mode that some other program has set since. */
static void restore(const struct raw_mode *mode)
{
    struct termios now, raw = make_raw(mode->saved, false);
    sigset_t stop, before;

    if (tcgetattr(mode->fd, &now) < 0 || now.c_lflag != raw.c_lflag || now.c_iflag != raw.c_iflag)
        return;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, &before);
    tcsetattr(mode->fd, TCSANOW, &mode->saved);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* The pipe ends when the parent dies. */
static _Noreturn void guard(const struct raw_mode *mode, int pipe)
{
    const int keep[] = { mode->fd, pipe };
    sigset_t all;
    char byte;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    host_close_others(keep, ARRAY_SIZE(keep));
    if (read(pipe, &byte, sizeof(byte)) == 0)
        restore(mode);
    _exit(0);
}

static void stop_guard(struct raw_mode *mode)
{
    if (mode->guard <= 0)
        return;
    loop_unwatch(mode->loop, &mode->guard_watch);
    kill(mode->guard, SIGKILL);
    waitpid(mode->guard, NULL, 0);
    close(mode->guard_pipe);
    mode->guard = 0;
}

static void start_guard(struct raw_mode *mode)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    mode->guard = fork();
    if (mode->guard == 0)
        guard(mode, ends[0]);
    close(ends[0]);
    if (mode->guard < 0) {
        close(ends[1]);
        return;
    }
    mode->guard_pipe = ends[1];
    if (loop_watch(mode->loop, &mode->guard_watch, mode->guard_pipe, EPOLLERR) < 0)
        stop_guard(mode);
}

void raw_mode_enter(struct raw_mode *mode, bool translate_newlines)
{
    if (!mode->is_on) {
        /* tcdrain waits for the foreground, so that the mode to restore is not that of a shell's prompt. */
        if (tcdrain(mode->fd) < 0 || tcgetattr(mode->fd, &mode->saved) < 0)
            return;
        mode->is_on = true;
        start_guard(mode);
    }
    struct termios raw = make_raw(mode->saved, translate_newlines);
    tcsetattr(mode->fd, TCSANOW, &raw);
}

void raw_mode_leave(struct raw_mode *mode)
{
    if (!mode->is_on)
        return;
    restore(mode);
    stop_guard(mode);
    mode->is_on = false;
}

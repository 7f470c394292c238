#include "cli/run/foreground.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/host.h"
#include "support/say.h"

static const int forwarded_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

/* What the terminal sends, it means for the whole job. */
static void on_readable(struct loop_watch *watch, uint32_t events)
{
    struct foreground *foreground = container_of(watch, struct foreground, watch);
    struct signalfd_siginfo info;

    if (read(watch->fd, &info, sizeof(info)) == sizeof(info))
        foreground->on_signal(foreground, (int)info.ssi_signo,
                              info.ssi_code == SI_KERNEL || info.ssi_signo == SIGINT ? SIGNAL_SCOPE_GROUP
                                                                                     : SIGNAL_SCOPE_PROCESS);
}

int foreground_catch_signals(struct foreground *foreground, struct loop *loop, struct error *error)
{
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t index = 0; index < ARRAY_SIZE(forwarded_signals); index++) {
        struct sigaction action;

        /* Under nohup, a hang-up stays ignored. */
        sigaction(forwarded_signals[index], NULL, &action);
        if (action.sa_handler != SIG_IGN || forwarded_signals[index] != SIGHUP)
            sigaddset(&signals, forwarded_signals[index]);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);

    AUTO_CLOSE int fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    foreground->watch.ready = on_readable;

    int result = fd < 0 ? -errno : loop_watch(loop, &foreground->watch, fd, EPOLLIN);
    if (result < 0)
        return error_set_errno(error, result, "cannot watch for signals");
    take_fd(&fd);
    return 0;
}

static void on_guard_lost(struct terminal_lender *lender)
{
    struct foreground *foreground = container_of(lender, struct foreground, lender);

    say("the process that guards the terminal's mode was killed, so the command was ended");
    foreground->on_signal(foreground, SIGKILL, SIGNAL_SCOPE_SESSION);
}

int foreground_begin(struct foreground *foreground, struct loop *loop, bool force_terminal, struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        foreground->streams[fd] = fd;
    if (foreground_catch_signals(foreground, loop, error) < 0)
        return -1;
    foreground->lender.guard_lost = on_guard_lost;
    return terminal_attach(loop, &foreground->lender, foreground->streams, force_terminal, &foreground->terminal_mask,
                           &foreground->terminal, error);
}

void foreground_release_streams(const struct foreground *foreground)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; nothing >= 0 && !foreground->terminal && fd <= STDOUT_FILENO; fd++)
        dup2(nothing, fd);
}

void foreground_return_terminal(struct foreground *foreground)
{
    terminal_detach(TAKE(foreground->terminal));
}

void foreground_end(struct foreground *foreground, struct loop *loop)
{
    foreground_return_terminal(foreground);
    if (!foreground->watch.active)
        return;

    int fd = foreground->watch.fd;
    loop_unwatch(loop, &foreground->watch);
    close(fd);
}

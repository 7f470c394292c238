#include "cli/run/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/host.h"

static const int forwarded_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

/* What the terminal sends, it means for the whole job. */
static void on_readable(struct loop_watch *watch, uint32_t events)
{
    struct signal_watch *signals = container_of(watch, struct signal_watch, watch);
    struct signalfd_siginfo info;

    if (read(watch->fd, &info, sizeof(info)) == sizeof(info))
        signals->caught(signals, (int)info.ssi_signo,
                        info.ssi_code == SI_KERNEL || info.ssi_signo == SIGINT ? SIGNAL_SCOPE_GROUP
                                                                               : SIGNAL_SCOPE_PROCESS);
}

int signal_watch_begin(struct signal_watch *signals, struct loop *loop, struct error *error)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t index = 0; index < ARRAY_SIZE(forwarded_signals); index++) {
        struct sigaction action;

        /* Under nohup, a hang-up stays ignored. */
        sigaction(forwarded_signals[index], NULL, &action);
        if (action.sa_handler != SIG_IGN || forwarded_signals[index] != SIGHUP)
            sigaddset(&set, forwarded_signals[index]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);

    AUTO_CLOSE int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    signals->watch.ready = on_readable;

    int result = fd < 0 ? -errno : loop_watch(loop, &signals->watch, fd, EPOLLIN);
    if (result < 0)
        return error_set_errno(error, result, "cannot watch for signals");
    take_fd(&fd);
    return 0;
}

void signal_watch_end(struct signal_watch *signals, struct loop *loop)
{
    int fd = signals->watch.active ? signals->watch.fd : -1;

    loop_unwatch(loop, &signals->watch);
    close_variable(&fd);
}

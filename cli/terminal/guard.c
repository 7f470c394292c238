#include "cli/terminal/guard.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"

/* The pipe ends when the parent dies. */
static _Noreturn void keep_watch(struct guard *guard, int pipe, int first_fd, int second_fd)
{
    const int keep[] = { pipe, first_fd, second_fd };
    sigset_t all;
    char byte;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    host_close_others(keep, ARRAY_SIZE(keep));
    if (read(pipe, &byte, sizeof(byte)) == 0)
        guard->tidy(guard);
    _exit(0);
}

void guard_start(struct guard *guard, int first_fd, int second_fd)
{
    int ends[2];

    if (guard->pid > 0 || pipe2(ends, O_CLOEXEC) < 0)
        return;
    if (loop_watch(guard->loop, &guard->watch, ends[1], EPOLLERR) == 0)
        guard->pid = fork();
    else
        guard->pid = -1;
    if (guard->pid == 0)
        keep_watch(guard, ends[0], first_fd, second_fd);
    close(ends[0]);
    if (guard->pid > 0) {
        setpgid(guard->pid, 0); /* too, lest the job be killed before the guard has run */
        return;
    }
    loop_unwatch(guard->loop, &guard->watch);
    close(ends[1]);
}

void guard_stop(struct guard *guard)
{
    int pipe = guard->watch.fd;

    if (guard->pid <= 0)
        return;
    loop_unwatch(guard->loop, &guard->watch);
    kill(guard->pid, SIGKILL);
    waitpid(guard->pid, NULL, 0);
    guard->pid = 0;
    close(pipe);
}

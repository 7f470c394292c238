#include "tests/syscalls/support/signals.h"

#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void call_body(void *body)
{
    ((void (*)(void))body)();
}

void run_in_child(void **state)
{
    in_child(call_body, *state);
}

void handle(int signo, void (*handler)(int signo, siginfo_t *info, void *context), int flags)
{
    struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

    REQUIRE(sigaction(signo, &action, NULL) == 0);
}

void do_nothing(int signo, siginfo_t *info, void *context)
{
}

sigset_t set_of(int first, int second)
{
    sigset_t set;

    sigemptyset(&set);
    if (first)
        sigaddset(&set, first);
    if (second)
        sigaddset(&set, second);
    return set;
}

void block(int first, int second)
{
    sigset_t set = set_of(first, second);

    REQUIRE(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
}

void unblock(int first, int second)
{
    sigset_t set = set_of(first, second);

    REQUIRE(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0);
}

bool is_blocked(int signo)
{
    sigset_t set;

    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, signo);
}

bool is_pending(int signo)
{
    sigset_t set;

    REQUIRE(sigpending(&set) == 0);
    return sigismember(&set, signo);
}

siginfo_t take(int signo)
{
    sigset_t set = set_of(signo, 0);
    siginfo_t info;

    REQUIRE(sigtimedwait(&set, &info, &(struct timespec){ .tv_sec = 60 }) == signo);
    return info;
}

void start_ticking(void)
{
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL) == 0);
}

int64_t now_on(clockid_t clock)
{
    struct timespec now;

    REQUIRE(clock_gettime(clock, &now) == 0);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int next_status(pid_t child, int options)
{
    int status;

    REQUIRE(waitpid(child, &status, options) == child);
    return status;
}

pid_t start_idler(void)
{
    pid_t child = fork();

    REQUIRE(child >= 0);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        pause();
}

#include "cli/oci/stand_in.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "cli/oci/handshake.h"
#include "cli/oci/isolation.h"
#include "cli/oci/mirror.h"
#include "support/say.h"

/* What a terminal sends reaches the child by itself, if it is in our process group. */
int await_child(pid_t pid)
{
    static const int awaited[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };
    sigset_t signals;
    siginfo_t info;
    int status;

    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
        sigaddset(&signals, awaited[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (sigwaitinfo(&signals, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
            kill(pid, info.si_signo);
    }
    return exit_code_of(status);
}

static pid_t fork_launcher(const struct launch *launch, struct error *error)
{
    pid_t parent = getpid();
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(getppid() == parent ? launcher_main(launch) : EXIT_OUR_FAILURE);
    }
    return pid < 0 ? error_set_errno(error, errno, "cannot start the launcher") : pid;
}

static pid_t set_up(const struct launch *launch, struct error *error)
{
    const struct bundle *bundle = launch->bundle;

    if (launch->is_detached)
        setsid();
    if (handshake_await(launch->handshake, error) < 0 || isolation_enter(bundle->config, error) < 0)
        return -1;
    handshake_pass(launch->handshake, NULL);
    pid_t pid = handshake_await(launch->handshake, error) < 0 ? -1 : fork_launcher(launch, error);
    if (pid < 0 || (isolation_find(bundle->config, "mount") && mirror_enter(&bundle->settings.policy, error) < 0))
        return -1;
    return pid;
}

int stand_in_main(const struct launch *launch)
{
    struct error error;
    pid_t launcher = set_up(launch, &error);

    handshake_pass(launch->handshake, launcher < 0 ? &error : NULL);
    if (launcher < 0)
        return EXIT_OUR_FAILURE;
    /* Engines wait for the end of the streams. Only the lock on the folder stays. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    host_close_others(&launch->container->folder, 1);
    return await_child(launcher);
}

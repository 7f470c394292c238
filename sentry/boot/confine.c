#include "sentry/boot/confine.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/boot/boot.h"
#include "sentry/boot/empty_root.h"

#define NAMESPACES (CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

/* A host may grant namespaces but no capability in them, as Ubuntu's AppArmor rule does, and forbid more there than
 * outside. So a child that cannot set them up ends, and counts as none. */
static pid_t fork_into(unsigned long namespaces, int *empty_root)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    int ends[2];
    char byte = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    pid_t pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, 0);

    if (pid == 0 && ((*empty_root = empty_root_enter(uid, gid)) < 0 || write(writer, &byte, 1) != 1))
        syscall(SYS_exit_group, 1);
    close_variable(&writer);
    if (pid <= 0 || TEMP_FAILURE_RETRY(read(reader, &byte, 1)) == 1)
        return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return -1;
}

static pid_t fork_isolated(int *empty_root)
{
    pid_t pid = fork_into(CLONE_NEWUSER | NAMESPACES, empty_root);

    return pid >= 0 ? pid : fork_into(NAMESPACES, empty_root); /* root needs no user namespace */
}

static bool do_nothing(void)
{
    return true;
}

pid_t confine_fork(bool may_lack_layers, int *empty_root, struct error *error)
{
    *empty_root = -1;
    pid_t pid = fork_isolated(empty_root);

    if (pid >= 0)
        return pid;
    /* Where no child can be made at all, the probes have shown nothing about the layers. */
    if (!may_lack_layers && !landlock_probe() && host_try_in_child(do_nothing))
        return error_set(error, "this host gives neither namespaces nor Landlock, so a guest that subverted the sentry "
                                "would have all your rights; enable either, or accept that with --security-opt "
                                "outer-layers=none");
    pid = fork();
    return pid < 0 ? error_set_errno(error, errno, "cannot start the sentry (see `ulimit -u`)") : pid;
}

int confine_with_guests(bool needs_landlock, struct error *error)
{
    if (chdir("/") < 0)
        return error_set_errno(error, errno, "cannot leave the working directory");
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    int result = confine_capabilities(0);
    if (result < 0)
        return error_set_errno(error, result, "cannot drop capabilities");
    result = confine_landlock(NULL, 0, false);
    if (result == 0 || (result == -ENOSYS && !needs_landlock))
        return 0;
    return error_set_errno(error, result, "cannot enter a Landlock domain");
}

int confine_sentry(const struct sock_fprog *filter, struct error *error)
{
    int result = (int)host_result(prctl(PR_SET_DUMPABLE, 0));

    if (result == 0)
        result = confine_syscalls(filter);
    return result < 0 ? error_set_errno(error, result, "cannot load the sentry's seccomp filter") : 0;
}

bool sentry_probe_namespaces(void)
{
    int empty_root;
    pid_t child = fork_isolated(&empty_root);

    if (child == 0)
        syscall(SYS_exit_group, 0);
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) == child;
}

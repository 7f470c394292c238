#include "sentry/core/confine.h"

#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/core/boot.h"

#define NAMESPACES (CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

/* fsopen's, which the headers of glibc and Linux cannot both give. */
enum {
    MOUNT_CLOSE_ON_EXEC = 1,
    MOUNT_CREATE = 6,
    MOUNT_READ_ONLY = 1,
};

static pid_t fork_into(unsigned long namespaces)
{
    return (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, 0);
}

pid_t confine_fork(bool *isolated)
{
    pid_t pid = fork_into(CLONE_NEWUSER | NAMESPACES);

    if (pid < 0) /* root needs no user namespace */
        pid = fork_into(NAMESPACES);
    *isolated = pid >= 0;
    return *isolated ? pid : fork();
}

/* The root becomes an empty read-only filesystem that is attached nowhere, which is quicker than pivot_root. Its
 * descriptor stays open, since closing it makes the host wait for a grace period. */
static bool enter_empty_root(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tmpfs", MOUNT_CLOSE_ON_EXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, MOUNT_CREATE, NULL, NULL, 0) < 0)
        return false;
    int root = (int)syscall(SYS_fsmount, context, MOUNT_CLOSE_ON_EXEC, MOUNT_READ_ONLY);
    return root >= 0 && fchdir(root) == 0 && chroot(".") == 0;
}

int confine_with_guests(bool isolated, struct error *error)
{
    /* Some hosts grant a user namespace but no capability in it. */
    if ((!isolated || !enter_empty_root()) && chdir("/") < 0)
        return error_set_errno(error, errno, "cannot leave the working directory");
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    int result = confine_capabilities(0);
    if (result < 0)
        return error_set_errno(error, result, "cannot drop capabilities");
    result = confine_landlock(NULL, 0, false);
    return result < 0 && result != -ENOSYS ? error_set_errno(error, result, "cannot enter a Landlock domain") : 0;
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
    bool isolated;
    int status;
    pid_t child = confine_fork(&isolated);

    if (child == 0)
        _exit(!isolated || !enter_empty_root());
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

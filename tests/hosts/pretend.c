/* A preloaded library that makes this host look like another to agentsentry. $PRETEND lists the rows of `pretences`.
 * It is for what no kernel or libc at hand does by itself. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BROKEN_PRETENCE 99
#define FIRST_LANDLOCK_RIGHTS 0x1fff

static bool no_namespaces, powerless_userns, execless_userns, apparmor_userns, no_landlock, filtered_landlock,
    hollow_landlock, landlock_1, curious_libc, no_guest_filter;

static const struct {
    const char *name;
    bool *is_on;
} pretences[] = {
    { "no-namespaces", &no_namespaces },         /* clone refuses them */
    { "powerless-userns", &powerless_userns },   /* a new user namespace has no capability */
    { "execless-userns", &execless_userns },     /* it may run no program */
    { "apparmor-userns", &apparmor_userns },     /* it enters the AppArmor profile unprivileged_userns, as on Ubuntu */
    { "no-landlock", &no_landlock },             /* the kernel was booted without it */
    { "filtered-landlock", &filtered_landlock }, /* it has a version, but no domain may be entered */
    { "hollow-landlock", &hollow_landlock },     /* entering a domain succeeds, and does nothing */
    { "landlock-1", &landlock_1 },               /* its first version, as in Linux 5.13 to 5.18 */
    { "curious-libc", &curious_libc },           /* each recvmsg first tries calls that a later libc might */
    { "no-guest-filter", &no_guest_filter },     /* every single feature is there, but a guest's filter is refused */
};

static long (*real_syscall)(long number, ...);
static __typeof__(clone) *real_clone;
static bool is_in_new_userns;

__attribute__((constructor)) static void read_pretences(void)
{
    const char *wanted = getenv("PRETEND");

    real_syscall = dlsym(RTLD_NEXT, "syscall");
    real_clone = dlsym(RTLD_NEXT, "clone");
    for (size_t i = 0; wanted && i < sizeof pretences / sizeof *pretences; i++)
        *pretences[i].is_on = strstr(wanted, pretences[i].name);
}

static bool lose_powers(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

    return real_syscall(SYS_capset, &header, none) == 0;
}

static bool forbid_exec(void)
{
    struct sock_filter no_exec[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
    };

    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, no_exec }) == 0;
}

static bool enter_profile(void)
{
    const char *request = "changeprofile unprivileged_userns";
    int fd = open("/proc/thread-self/attr/apparmor/current", O_WRONLY);

    return write(fd, request, strlen(request)) > 0 && close(fd) == 0;
}

static int refusal(long number, const long *args)
{
    if (number == SYS_landlock_create_ruleset && no_landlock)
        return EOPNOTSUPP;
    if (number == SYS_landlock_create_ruleset && landlock_1 && args[0]) {
        const uint64_t *handled = (const uint64_t *)args[0];
        return handled[0] > FIRST_LANDLOCK_RIGHTS ? EINVAL : handled[1] || handled[2] ? E2BIG : 0;
    }
    if (number == SYS_landlock_restrict_self && filtered_landlock)
        return EPERM;
    if (number == SYS_seccomp && no_guest_filter && ((const struct sock_fprog *)args[2])->len > 1)
        return ENOMEM;
    return 0;
}

/* Our callers pass no argument beyond these. */
int clone(int (*fn)(void *), void *child_stack, int flags, void *arg, ...)
{
    if ((flags & CLONE_NEWPID) && no_namespaces) {
        errno = EPERM;
        return -1;
    }
    is_in_new_userns = flags & CLONE_NEWUSER;
    return real_clone(fn, child_stack, flags, arg);
}

/* A confined process starts with no environment, so this puts the library back. */
int execve(const char *path, char *const argv[], char *const envp[])
{
    if (is_in_new_userns && ((execless_userns && !forbid_exec()) || (powerless_userns && !lose_powers()) ||
                             (apparmor_userns && !enter_profile())))
        _exit(BROKEN_PRETENCE);
    return (int)real_syscall(SYS_execve, path, argv, envp[0] ? envp : environ);
}

long syscall(long sysno, ...)
{
    long args[6];
    va_list list;

    va_start(list, sysno);
    for (int i = 0; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);

    int error = refusal(sysno, args);
    if (error) {
        errno = error;
        return -1;
    }
    if (sysno == SYS_landlock_restrict_self && hollow_landlock)
        return 0;
    long result = real_syscall(sysno, args[0], args[1], args[2], args[3], args[4], args[5]);
    return sysno == SYS_landlock_create_ruleset && landlock_1 && !args[0] && result > 1 ? 1 : result;
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    enum {
        GUARD_INSTALL = 102,
        MSEAL = 462,
        NOT_YET_A_CALL = 900
    };
    static const long tried[] = { SYS_madvise, SYS_rseq, SYS_clone3, SYS_statx, SYS_prctl, MSEAL, NOT_YET_A_CALL };

    for (size_t i = 0; curious_libc && i < sizeof tried / sizeof *tried; i++)
        real_syscall(tried[i], 0L, 0L, (long)GUARD_INSTALL, 0L, 0L);
    return real_syscall(SYS_recvmsg, fd, message, flags);
}

/* The names of the flags and constants that calls take, for those that a reader of a trace meets most. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sentry/testbed/internal.h"

/* It stands for the bits of `mask` when they are `value`. A list ends with a zeroed row. */
struct constant {
    uint32_t value, mask;
    const char *name;
};

#define SOCKET_TYPE_MASK 0xf

// clang-format off
#define FIELD(name, mask) { name, mask, #name }
#define FLAG(name) { name, name, #name }
#define VALUE(name) { name, UINT32_MAX, #name }

/* A flag that contains another comes before it. */
static const struct constant open_flags[] = {
    FIELD(O_RDONLY, O_ACCMODE), FIELD(O_WRONLY, O_ACCMODE), FIELD(O_RDWR, O_ACCMODE), FLAG(O_CREAT), FLAG(O_EXCL),
    FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND), FLAG(O_NONBLOCK), FLAG(O_SYNC), FLAG(O_DSYNC), FLAG(O_DIRECT),
    FLAG(O_NOFOLLOW), FLAG(O_NOATIME), FLAG(O_CLOEXEC), FLAG(O_PATH), FLAG(O_TMPFILE), FLAG(O_DIRECTORY),
    FLAG(O_ASYNC), { 0 }
};
static const struct constant descriptor_flags[] = { FLAG(O_NONBLOCK), FLAG(O_CLOEXEC), { 0 } };
static const struct constant at_flags[] = {
    FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_SYMLINK_FOLLOW), FLAG(AT_NO_AUTOMOUNT), FLAG(AT_EMPTY_PATH), { 0 }
};
static const struct constant unlink_flags[] = { FLAG(AT_REMOVEDIR), { 0 } };
static const struct constant access_modes[] = { VALUE(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK), { 0 } };
static const struct constant seek_origins[] = {
    VALUE(SEEK_SET), VALUE(SEEK_CUR), VALUE(SEEK_END), VALUE(SEEK_DATA), VALUE(SEEK_HOLE), { 0 }
};
static const struct constant fcntl_commands[] = {
    VALUE(F_DUPFD), VALUE(F_DUPFD_CLOEXEC), VALUE(F_GETFD), VALUE(F_SETFD), VALUE(F_GETFL), VALUE(F_SETFL),
    VALUE(F_GETLK), VALUE(F_SETLK), VALUE(F_SETLKW), VALUE(F_OFD_SETLK), VALUE(F_OFD_SETLKW), VALUE(F_ADD_SEALS), { 0 }
};
static const struct constant ioctl_requests[] = {
    VALUE(TCGETS), VALUE(TCSETS), VALUE(TCSETSW), VALUE(TCSETSF), VALUE(TIOCGWINSZ), VALUE(TIOCSWINSZ),
    VALUE(TIOCGPGRP), VALUE(TIOCSPGRP), VALUE(TIOCSCTTY), VALUE(TIOCSTI), VALUE(TIOCLINUX), VALUE(FIONREAD),
    VALUE(FIONBIO), VALUE(FIOCLEX), VALUE(FIONCLEX), { 0 }
};
static const struct constant protections[] = {
    VALUE(PROT_NONE), FLAG(PROT_READ), FLAG(PROT_WRITE), FLAG(PROT_EXEC), { 0 }
};
static const struct constant map_flags[] = {
    FIELD(MAP_SHARED, MAP_TYPE), FIELD(MAP_PRIVATE, MAP_TYPE), FLAG(MAP_FIXED), FLAG(MAP_ANONYMOUS),
    FLAG(MAP_NORESERVE), FLAG(MAP_POPULATE), FLAG(MAP_GROWSDOWN), FLAG(MAP_DENYWRITE), FLAG(MAP_STACK),
    FLAG(MAP_FIXED_NOREPLACE), { 0 }
};
static const struct constant memfd_flags[] = { FLAG(MFD_CLOEXEC), FLAG(MFD_ALLOW_SEALING), { 0 } };
static const struct constant families[] = {
    VALUE(AF_UNIX), VALUE(AF_INET), VALUE(AF_INET6), VALUE(AF_NETLINK), VALUE(AF_PACKET), VALUE(AF_ALG),
    VALUE(AF_VSOCK), { 0 }
};
static const struct constant socket_types[] = {
    FIELD(SOCK_STREAM, SOCKET_TYPE_MASK), FIELD(SOCK_DGRAM, SOCKET_TYPE_MASK), FIELD(SOCK_RAW, SOCKET_TYPE_MASK),
    FIELD(SOCK_SEQPACKET, SOCKET_TYPE_MASK), FLAG(SOCK_CLOEXEC), FLAG(SOCK_NONBLOCK), { 0 }
};
static const struct constant message_flags[] = {
    FLAG(MSG_OOB), FLAG(MSG_PEEK), FLAG(MSG_TRUNC), FLAG(MSG_DONTWAIT), FLAG(MSG_WAITALL), FLAG(MSG_NOSIGNAL),
    FLAG(MSG_MORE), FLAG(MSG_CMSG_CLOEXEC), { 0 }
};
static const struct constant clone_flags[] = {
    FLAG(CLONE_VM), FLAG(CLONE_FS), FLAG(CLONE_FILES), FLAG(CLONE_SIGHAND), FLAG(CLONE_PIDFD), FLAG(CLONE_VFORK),
    FLAG(CLONE_PARENT), FLAG(CLONE_THREAD), FLAG(CLONE_NEWNS), FLAG(CLONE_SYSVSEM), FLAG(CLONE_SETTLS),
    FLAG(CLONE_PARENT_SETTID), FLAG(CLONE_CHILD_CLEARTID), FLAG(CLONE_CHILD_SETTID), FLAG(CLONE_NEWCGROUP),
    FLAG(CLONE_NEWUTS), FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWUSER), FLAG(CLONE_NEWPID), FLAG(CLONE_NEWNET),
    FIELD(SIGCHLD, CSIGNAL), { 0 }
};
static const struct constant wait_options[] = {
    FLAG(WNOHANG), FLAG(WSTOPPED), FLAG(WEXITED), FLAG(WCONTINUED), FLAG(WNOWAIT), FLAG(__WALL), { 0 }
};
static const struct constant mask_changes[] = { VALUE(SIG_BLOCK), VALUE(SIG_UNBLOCK), VALUE(SIG_SETMASK), { 0 } };
static const struct constant futex_operations[] = {
    FIELD(FUTEX_WAIT, FUTEX_CMD_MASK), FIELD(FUTEX_WAKE, FUTEX_CMD_MASK), FIELD(FUTEX_WAIT_BITSET, FUTEX_CMD_MASK),
    FLAG(FUTEX_PRIVATE_FLAG), FLAG(FUTEX_CLOCK_REALTIME), { 0 }
};
static const struct constant epoll_operations[] = {
    VALUE(EPOLL_CTL_ADD), VALUE(EPOLL_CTL_DEL), VALUE(EPOLL_CTL_MOD), { 0 }
};
static const struct constant prctl_options[] = {
    VALUE(PR_SET_PDEATHSIG), VALUE(PR_SET_DUMPABLE), VALUE(PR_SET_NAME), VALUE(PR_GET_NAME), VALUE(PR_SET_SECCOMP),
    VALUE(PR_CAPBSET_READ), VALUE(PR_SET_CHILD_SUBREAPER), VALUE(PR_SET_NO_NEW_PRIVS), { 0 }
};
static const struct constant resources[] = {
    VALUE(RLIMIT_CPU), VALUE(RLIMIT_FSIZE), VALUE(RLIMIT_DATA), VALUE(RLIMIT_STACK), VALUE(RLIMIT_CORE),
    VALUE(RLIMIT_NPROC), VALUE(RLIMIT_NOFILE), VALUE(RLIMIT_MEMLOCK), VALUE(RLIMIT_AS), { 0 }
};
static const struct constant clocks[] = {
    VALUE(CLOCK_REALTIME), VALUE(CLOCK_MONOTONIC), VALUE(CLOCK_PROCESS_CPUTIME_ID), VALUE(CLOCK_THREAD_CPUTIME_ID),
    VALUE(CLOCK_BOOTTIME), { 0 }
};

/* By call, and then by argument. */
static const struct constant *const constants_of[][CALL_ARGUMENT_COUNT] = {
    [SYS_open][1] = open_flags,             [SYS_openat][2] = open_flags,
    [SYS_pipe2][1] = descriptor_flags,      [SYS_dup3][2] = descriptor_flags,
    [SYS_newfstatat][3] = at_flags,         [SYS_statx][2] = at_flags,
    [SYS_linkat][4] = at_flags,             [SYS_execveat][4] = at_flags,
    [SYS_fchownat][4] = at_flags,           [SYS_utimensat][3] = at_flags,
    [SYS_unlinkat][2] = unlink_flags,       [SYS_access][1] = access_modes,
    [SYS_faccessat][2] = access_modes,      [SYS_faccessat2][2] = access_modes,
    [SYS_lseek][2] = seek_origins,          [SYS_fcntl][1] = fcntl_commands,
    [SYS_ioctl][1] = ioctl_requests,        [SYS_memfd_create][1] = memfd_flags,
    [SYS_mmap][2] = protections,            [SYS_mmap][3] = map_flags,
    [SYS_mprotect][2] = protections,        [SYS_accept4][3] = socket_types,
    [SYS_socket][0] = families,             [SYS_socket][1] = socket_types,
    [SYS_socketpair][0] = families,         [SYS_socketpair][1] = socket_types,
    [SYS_sendto][3] = message_flags,        [SYS_recvfrom][3] = message_flags,
    [SYS_sendmsg][2] = message_flags,       [SYS_recvmsg][2] = message_flags,
    [SYS_clone][0] = clone_flags,           [SYS_unshare][0] = clone_flags,
    [SYS_setns][1] = clone_flags,           [SYS_wait4][2] = wait_options,
    [SYS_waitid][3] = wait_options,         [SYS_rt_sigprocmask][0] = mask_changes,
    [SYS_futex][1] = futex_operations,      [SYS_epoll_ctl][1] = epoll_operations,
    [SYS_prctl][0] = prctl_options,         [SYS_prlimit64][1] = resources,
    [SYS_clock_gettime][0] = clocks,        [SYS_clock_nanosleep][0] = clocks,
};
// clang-format on

bool append_constants(struct buffer *text, long number, size_t index, uint32_t value)
{
    const struct constant *known = (size_t)number < ARRAY_SIZE(constants_of) ? constants_of[number][index] : NULL;
    uint32_t named = 0;

    for (; known && known->name; known++) {
        if ((value & known->mask) == known->value && !(named & known->mask)) {
            buffer_format(text, "%s%s", named ? "|" : "", known->name);
            named |= known->mask;
        }
    }
    if (named && (value & ~named))
        buffer_format(text, "|%#x", value & ~named);
    return named != 0;
}

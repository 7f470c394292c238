/* Everything that the sentry may ask of the host once it has started, beside runtime_host_calls. None names a path,
 * makes a socket or sends a signal. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "platform/notify/flags.h"
#include "sentry/boot/boot.h"

#define THREAD_FLAGS                                                                                   \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS | \
     CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

// clang-format off
#define TRACING(request) { SCMP_SYS(ptrace), .why = "control its guests; it cannot attach to anything else", \
    .only = { ARG_IS(0, request) } }
#define LISTENING(request) { SCMP_SYS(ioctl), .why = "receive and answer guests' calls", .only = { ARG_INT_IS(1, request) } }
#define COUNTING(request) { SCMP_SYS(ioctl), .why = "count the bytes in a stream", .only = { ARG_INT_IS(1, request) } }
#define CONTROL(command, reason) { SCMP_SYS(fcntl), .why = (reason), .only = { ARG_INT_IS(1, command) } }
#define OPTION(level, name) { SCMP_SYS(setsockopt), .why = "pass on a guest's option to a connected socket", \
    .only = { ARG_INT_IS(1, level), ARG_INT_IS(2, name) } }
// clang-format on

const struct host_call sentry_host_calls[] = {
    /* Guests */
    TRACING(PTRACE_CONT),
    TRACING(PTRACE_SYSCALL),
    TRACING(PTRACE_SYSEMU),
    TRACING(PTRACE_SYSEMU_SINGLESTEP),
    TRACING(PTRACE_INTERRUPT),
    TRACING(PTRACE_LISTEN),
    TRACING(PTRACE_KILL),
    TRACING(PTRACE_GETREGS),
    TRACING(PTRACE_SETREGS),
    TRACING(PTRACE_GETREGSET),
    TRACING(PTRACE_SETREGSET),
    TRACING(PTRACE_GETSIGINFO),
    TRACING(PTRACE_PEEKSIGINFO),
    TRACING(PTRACE_GETEVENTMSG),
    TRACING(PTRACE_GET_SYSCALL_INFO),
    TRACING(PTRACE_PEEKDATA),
    TRACING(PTRACE_POKEDATA),
    TRACING(PTRACE_PEEKUSER),
    TRACING(PTRACE_POKEUSER),
    LISTENING(SECCOMP_IOCTL_NOTIF_RECV),
    LISTENING(SECCOMP_IOCTL_NOTIF_SEND),
    LISTENING(SECCOMP_IOCTL_NOTIF_ADDFD),
    LISTENING(SECCOMP_IOCTL_NOTIF_SET_FLAGS),
    { SCMP_SYS(wait4), .why = "learn that a guest has stopped or died" },
    { SCMP_SYS(process_vm_readv), .why = "copy from a guest" },
    { SCMP_SYS(process_vm_writev), .why = "copy to a guest" },
    { SCMP_SYS(sched_getaffinity), .why = "learn which processors guests may use", .only = { ARG_INT_IS(0, 0) } },
    { SCMP_SYS(sched_setaffinity), .why = "move itself off a guest's processor", .only = { ARG_INT_IS(0, 0) } },
    { SCMP_SYS(pidfd_open), .why = "name a guest to the launcher" },

    /* The event loop and its helper threads */
    { SCMP_SYS(ppoll), .why = "wait for anything to happen" },
    { SCMP_SYS(epoll_wait), .why = "learn which descriptors are ready" },
    { SCMP_SYS(epoll_ctl), .why = "watch a descriptor" },
    { SCMP_SYS(timerfd_settime), .why = "wake for the next timer" },
    { SCMP_SYS(clock_getres), .why = "tell a guest a clock's resolution" },
    { SCMP_SYS(clone), .why = "start a helper thread, never a process", .only = { ARG_IS(0, THREAD_FLAGS) } },
    { SCMP_SYS(futex), .why = "hand work to a helper thread" },
    { SCMP_SYS(set_robust_list), .why = "libc starts each thread with it" },
    { SCMP_SYS(rseq), .why = "libc starts each thread with it" },
    { SCMP_SYS(clone3), .why = "libc tries it before clone", .fail_with = ENOSYS },
    { SCMP_SYS(rt_sigaction), .why = "libc prepares for cancelling threads, which we never do", .fail_with = ENOSYS },
    { SCMP_SYS(openat), .why = "libc's allocator looks at the host's settings, and does without", .fail_with = EACCES },

    /* Descriptors that it was given */
    { SCMP_SYS(read), .why = "read a stream" },
    { SCMP_SYS(write), .why = "write a stream" },
    { SCMP_SYS(pread64), .why = "read a file" },
    { SCMP_SYS(pwrite64), .why = "write a file" },
    { SCMP_SYS(preadv2), .why = "read without blocking" },
    { SCMP_SYS(pwritev2), .why = "write without blocking, or append" },
    { SCMP_SYS(lseek), .why = "move in an inherited file, or find holes" },
    { SCMP_SYS(fstat), .why = "learn an open file's size and times" },
    { SCMP_SYS(ftruncate), .why = "resize a file that is open for writing" },
    { SCMP_SYS(fallocate), .why = "reserve space or punch a hole in one" },
    { SCMP_SYS(copy_file_range), .why = "copy a file up into the layer that takes writes" },
    { SCMP_SYS(fsync), .why = "make a guest's writes last" },
    { SCMP_SYS(fdatasync), .why = "make a guest's writes last" },
    { SCMP_SYS(flock), .why = "share a lock on a volume's file with the host" },
    { SCMP_SYS(memfd_create), .why = "back a file in memory that is large or mapped" },
    CONTROL(F_ADD_SEALS, "seal a memory file"),
    CONTROL(F_GETFL, "learn how a stream was opened"),
    CONTROL(F_DUPFD_CLOEXEC, "keep a descriptor while a helper thread uses it"),
    CONTROL(F_OFD_SETLK, "share a lock on a volume's file with the host"),
    CONTROL(F_OFD_GETLK, "share a lock on a volume's file with the host"),
    COUNTING(FIONREAD),
    COUNTING(TIOCOUTQ),

    /* Channels and connected sockets. MSG_FASTOPEN would connect one anew. */
    { SCMP_SYS(sendmsg), .why = "ask a gofer or the launcher", .only = { ARG_MASKED_IS(2, MSG_FASTOPEN, 0) } },
    { SCMP_SYS(recvmsg), .why = "take its answer" },
    { SCMP_SYS(sendto), .why = "write to a connected socket", .only = { ARG_IS(4, 0) } },
    { SCMP_SYS(recvfrom), .why = "read from a connected socket" },
    { SCMP_SYS(shutdown), .why = "half-close one" },
    { SCMP_SYS(getsockopt), .why = "learn why one failed",
      .only = { ARG_INT_IS(1, SOL_SOCKET), ARG_INT_IS(2, SO_ERROR) } },
    OPTION(SOL_SOCKET, SO_KEEPALIVE),
    OPTION(SOL_SOCKET, SO_LINGER),
    OPTION(IPPROTO_TCP, TCP_NODELAY),
    OPTION(IPPROTO_TCP, TCP_KEEPIDLE),
    OPTION(IPPROTO_TCP, TCP_KEEPINTVL),
    OPTION(IPPROTO_TCP, TCP_KEEPCNT),
    { 0 },
};

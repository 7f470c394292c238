/* The host syscalls that the file gofer may make, each with its reason. */
#include "gofer/file/confine.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#define THREAD_FLAGS                                                                                   \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS | \
     CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

const struct host_call file_gofer_host_calls[] = {
    { SCMP_SYS(recvmsg), .why = "take a request from the sentry" },
    { SCMP_SYS(sendmsg), .why = "answer it, with any descriptors" },
    { SCMP_SYS(openat2), .why = "open one name beneath a granted directory" },
    { SCMP_SYS(close), .why = "drop a descriptor" },
    { SCMP_SYS(fstat), .why = "check what was opened" },
    { SCMP_SYS(newfstatat), .why = "look one name up" },
    { SCMP_SYS(readlinkat), .why = "read a symbolic link, which it never follows" },
    { SCMP_SYS(getdents64), .why = "list a directory" },
    { SCMP_SYS(lseek), .why = "go on with a long listing" },
    { SCMP_SYS(fstatfs), .why = "report free space, and keep out of the kernel's own filesystems" },
    { SCMP_SYS(getxattr), .why = "read a user attribute" },
    { SCMP_SYS(listxattr), .why = "list user attributes" },

    { SCMP_SYS(mkdirat), .why = "make a directory in a volume, or an open layer's" },
    { SCMP_SYS(mknodat), .why = "make a FIFO in a volume", .only = { ARG_MASKED_IS(2, S_IFMT, S_IFIFO) } },
    { SCMP_SYS(mknodat), .why = "make a socket's name in a volume", .only = { ARG_MASKED_IS(2, S_IFMT, S_IFSOCK) } },
    { SCMP_SYS(symlinkat), .why = "make a symbolic link in a volume" },
    { SCMP_SYS(linkat), .why = "make a hard link within a volume" },
    { SCMP_SYS(unlinkat), .why = "remove a name from a volume, or held content from its store" },
    { SCMP_SYS(renameat2), .why = "rename within a volume, or replace a journal" },
    { SCMP_SYS(fchmodat), .why = "change a mode in a volume" },
    { SCMP_SYS(fchownat), .why = "change an owner in a volume" },
    { SCMP_SYS(utimensat), .why = "change times in a volume" },
    { SCMP_SYS(setxattr), .why = "set a user attribute in a volume" },
    { SCMP_SYS(removexattr), .why = "remove a user attribute in a volume" },
    { SCMP_SYS(fsync), .why = "make a volume's directory durable" },

    { SCMP_SYS(inotify_init1), .why = "learn of the host's edits" },
    { SCMP_SYS(inotify_add_watch), .why = "watch a granted directory" },
    { SCMP_SYS(inotify_rm_watch), .why = "stop watching it" },
    { SCMP_SYS(read), .why = "read the host's edits, and files that may hold secrets" },
    { SCMP_SYS(epoll_create1), .why = "tell the sentry that edits wait, without showing it their names" },
    { SCMP_SYS(epoll_ctl), .why = "the same", .only = { ARG_INT_IS(1, EPOLL_CTL_ADD) } },

    { SCMP_SYS(clone), .why = "start a thread that serves while another is stalled, never a process",
      .only = { ARG_IS(0, THREAD_FLAGS) } },
    { SCMP_SYS(futex), .why = "take turns with it" },
    { SCMP_SYS(rseq), .why = "libc starts each thread with it" },
    { SCMP_SYS(set_robust_list), .why = "libc does without it", .fail_with = ENOSYS },
    { SCMP_SYS(clone3), .why = "libc tries it before clone", .fail_with = ENOSYS },
    { SCMP_SYS(rt_sigaction), .why = "libc prepares for cancelling threads, which we never do", .fail_with = ENOSYS },
    { 0 },
};

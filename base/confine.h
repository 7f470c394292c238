/* Taking rights away from one of our own processes. Errors are negative errnos. */
#pragma once

#include <linux/filter.h>
#include <seccomp.h>

#include "base/macros.h"

/* A host privilege, with its reason. Several rows may name one syscall. A list of them ends with a zeroed row:
 *   { SCMP_SYS(fcntl), .why = "seal memory files", .only = { ARG_IS(1, F_ADD_SEALS) } },
 * Each list is compiled when we are built, and reaches its process as a member of `struct filters`. */
struct host_call {
    int number;
    const char *why;
    struct scmp_arg_cmp only[3]; /* conditions that must all hold, one at most for each argument */
    int fail_with;               /* if set, the call is not run, and gives this errno in every build */
};

#define ARG_IS(index, value)             \
    {                                    \
        (index), SCMP_CMP_EQ, (value), 0 \
    }
#define ARG_MASKED_IS(index, mask, value)            \
    {                                                \
        (index), SCMP_CMP_MASKED_EQ, (mask), (value) \
    }
/* For an argument of type int, whose upper half the kernel ignores. */
#define ARG_INT_IS(index, value) ARG_MASKED_IS(index, 0xffffffff, (uint32_t)(value))
#define ARG_ONLY_BITS(index, bits) ARG_MASKED_IS(index, ~(uint64_t)(bits), 0)

bool host_calls_name(const struct host_call *calls, long number);

/* What every confined process needs to allocate, to exit and to report its own crash. It is added to each list. */
extern const struct host_call runtime_host_calls[];

/* The real filters, from `sentry_host_calls`, `file_gofer_host_calls`, `net_gofer_host_calls` and the syscall table. */
struct filters {
    struct sock_fprog guest_notify, guest_ptrace, sentry, file_gofer;
    struct sock_fprog net_gofer, unix_net_gofer, container_net_gofer;
};

/* Only the launcher links this, and hands it down. */
extern const struct filters built_filters;

/* Sets no-new-privileges and loads the filter. A call outside it gives ENOSYS, or under the sanitizers a crash. */
MUST_USE int confine_syscalls(const struct sock_fprog *filter);
/* Drops every capability but those whose bits are in `keep`, for good. */
MUST_USE int confine_capabilities(uint64_t keep);

/* The first versions of Landlock that let a file be renamed or linked into another folder, and that keep signals in. */
#define LANDLOCK_WITH_MOVES 2
#define LANDLOCK_WITH_SCOPES 6

/* The version that the host claims, or 0. */
int landlock_version(void);
/* Whether a child can enter a domain, and is then refused a file. */
bool landlock_probe(void);

struct landlock_grant {
    int fd; /* a file or the top of a tree */
    bool writable;
    bool only_sockets; /* sockets may be bound there, and nothing read */
};

/* Enters a Landlock domain that allows only these trees, no signal or abstract socket beyond the domain, and TCP only
 * if `network` is set. Gives -ENOSYS where the host has no Landlock, or will not let us use it. */
MUST_USE int confine_landlock(const struct landlock_grant *grants, size_t count, bool network);

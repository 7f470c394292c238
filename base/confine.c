#include "base/confine.h"

#include <linux/capability.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"

const struct host_call runtime_host_calls[] = {
    { SCMP_SYS(brk), .why = "grow the heap" },
    { SCMP_SYS(mmap), .why = "allocate memory, never executable", .only = { ARG_MASKED_IS(2, PROT_EXEC, 0) } },
    { SCMP_SYS(mprotect), .why = "guard a stack, never executable", .only = { ARG_MASKED_IS(2, PROT_EXEC, 0) } },
    { SCMP_SYS(mremap), .why = "grow a large block" },
    { SCMP_SYS(munmap), .why = "free memory" },
    { SCMP_SYS(madvise), .why = "give pages back", .only = { ARG_INT_IS(2, MADV_DONTNEED) } },
    { SCMP_SYS(close), .why = "drop a descriptor" },
    { SCMP_SYS(clock_gettime), .why = "read a clock that the vDSO does not serve" },
    { SCMP_SYS(getrandom), .why = "seed hashes and the allocator" },
    { SCMP_SYS(restart_syscall), .why = "go on waiting after being stopped" },
    { SCMP_SYS(rt_sigprocmask), .why = "libc blocks signals round its own work" },
    { SCMP_SYS(write), .why = "report a crash", .only = { ARG_INT_IS(0, STDERR_FILENO) } },
    { SCMP_SYS(exit_group), .why = "end" },
#ifdef __SANITIZE_ADDRESS__
    { SCMP_SYS(madvise), .why = "the sanitizers' allocator" },
    { SCMP_SYS(sigaltstack), .why = "the sanitizers' threads" },
    { SCMP_SYS(gettid), .why = "the sanitizers' reports" },
    { SCMP_SYS(getpid), .why = "the sanitizers' reports" },
    { SCMP_SYS(sched_yield), .why = "the sanitizers' locks" },
    { SCMP_SYS(sched_getaffinity), .why = "the sanitizers' threads" },
    { SCMP_SYS(futex), .why = "the sanitizers' locks" },
#endif
    { 0 },
};

bool host_calls_name(const struct host_call *calls, long number)
{
    for (; calls->why; calls++) {
        if (calls->number == number)
            return true;
    }
    return false;
}

int confine_syscalls(const struct sock_fprog *filter)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return (int)host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, filter));
}

int confine_capabilities(uint64_t keep)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    /* With no new privileges, even root cannot regain them by exec. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capget, &header, sets) < 0)
        return -errno;
    for (size_t half = 0; half < ARRAY_SIZE(sets); half++) {
        uint32_t kept = sets[half].permitted & (uint32_t)(keep >> (32 * half));
        sets[half] = (struct __user_cap_data_struct){ .effective = kept, .permitted = kept };
    }
    return (int)host_result(syscall(SYS_capset, &header, sets));
}

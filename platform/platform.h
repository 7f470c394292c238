/* The seam to the host: guest threads, their traps and their memory, the same over seccomp notification and ptrace.
 *
 * A thread belongs to one fiber. A function marked "parks" is for that fiber alone, or for another while that fiber
 * waits for it (a debugger's). Any function may be given a thread that has died, and then gives -ESRCH. */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "platform/x86_64/registers.h"

struct platform;
struct platform_thread;

/* An address in a guest. It is its own type so that it cannot be dereferenced. */
typedef struct {
    uint64_t value;
} guest_addr;

#define GUEST_ADDR(number) ((guest_addr){ (uint64_t)(number) })
#define GUEST_ADDRESS_LIMIT 0x7ffffffff000UL

static inline guest_addr guest_add(guest_addr address, uint64_t bytes)
{
    return GUEST_ADDR(address.value + bytes);
}

/* Linux's own codes for an interrupted call. A guest never sees them. */
#define ERESTARTSYS 512           /* EINTR after a handler without SA_RESTART; otherwise run it again */
#define ERESTARTNOINTR 513        /* always run it again */
#define ERESTARTNOHAND 514        /* EINTR after any handler; otherwise run it again */
#define ERESTART_RESTARTBLOCK 516 /* the same, from a native sleep, which the host resumes */

/* Running */

enum trap_kind {
    TRAP_SYSCALL,   /* `number` and `args` */
    TRAP_FOREIGN,   /* the same through the 32-bit or x32 entry; `arch` is the AUDIT_ARCH_* */
    TRAP_FAULT,     /* `info`: a signal that the thread's own instruction raised, single steps included */
    TRAP_SIGNAL,    /* `info`: a signal from the host (a user's kill, a host rlimit) */
    TRAP_INTERRUPT, /* platform_interrupt took effect; in a native sleep, rax holds a restart code */
    TRAP_DEATH,     /* the host killed the process */
};

struct platform_trap {
    enum trap_kind kind;
    uint32_t arch;
    long number;
    uint64_t args[6];
    uint64_t instruction; /* the address after the syscall instruction */
    siginfo_t info;
};

enum run_mode {
    RUN_FREELY,
    RUN_ONE_STEP,    /* then TRAP_FAULT with SIGTRAP; if the instruction is a syscall, only that traps */
    RUN_TRAP_NATIVE, /* native calls trap too, for a tracer or a filter; platform_call then runs them. Slow. */
};

/* Parks. Lets the thread run until its next trap. If its call's result is a restart code, the call is made again. */
void platform_run(struct platform_thread *thread, enum run_mode mode, struct platform_trap *trap);
/* Sets the result of the call that the thread is in. Cheaper than platform_regs. */
void platform_set_result(struct platform_thread *thread, long result);
/* Makes a running thread trap soon, and breaks a native sleep. Does nothing to one that is in the sentry. */
void platform_interrupt(struct platform_thread *thread);
/* Whether the thread is out in the guest: running, or asleep in a native call. */
bool platform_is_running(const struct platform_thread *thread);

/* Memory. These never park, and may be used by anyone on any thread that has not exited, even a running one. */

/* Copy between `local` and `remote`, whose bases are guest addresses. Return the bytes copied, short at a fault,
 * or -EFAULT if there were none. Each side has IOV_MAX parts at most. */
long platform_read(struct platform_thread *thread, const struct iovec *local, size_t local_count,
                   const struct iovec *remote, size_t remote_count);
long platform_write(struct platform_thread *thread, const struct iovec *local, size_t local_count,
                    const struct iovec *remote, size_t remote_count);
/* Park. One word, whatever the page's protection, as a debugger needs. */
MUST_USE int platform_peek(struct platform_thread *thread, guest_addr address, uint64_t *word);
MUST_USE int platform_poke(struct platform_thread *thread, guest_addr address, uint64_t word);

/* Host calls made by a guest thread. All of these park, and leave the thread's registers as they were.
 * Beside the native class, only what platform/filter.c lists may be made: mmap of a file, setrlimit (AS, DATA, STACK),
 * getrusage, sched_setaffinity and setpriority of the thread itself, msync, mincore and clock_gettime. */

/* Returns what the host returned: a restart code if platform_interrupt broke a native sleep. */
long platform_call(struct platform_thread *thread, long number, const uint64_t args[6]);
/* The same, with argument `index` replaced by the address of a copy of `data`, which is copied back. A page at most. */
long platform_call_with(struct platform_thread *thread, long number, const uint64_t args[6], int index, void *data,
                        size_t size);
/* Swaps a word atomically if it holds `expected`. `seen` is what it held. */
MUST_USE int platform_compare_swap(struct platform_thread *thread, guest_addr address, uint32_t expected,
                                   uint32_t desired, uint32_t *seen);

/* Whether the next two are cheaper now than platform_get_xsave and platform_set_xsave, which need a stop. */
bool platform_moves_own_fpu(const struct platform_thread *thread);
/* Park. Before it runs, the thread saves these features in its own memory and resets them, or loads them from there.
 * If it cannot, its next trap is a SIGSEGV. */
MUST_USE int platform_push_fpu(struct platform_thread *thread, guest_addr area, uint64_t features);
MUST_USE int platform_pop_fpu(struct platform_thread *thread, guest_addr area, uint64_t features);
/* Parks. Has the thread make such a move now, if one is due. 0, -EFAULT or -ESRCH. */
MUST_USE int platform_settle_fpu(struct platform_thread *thread);

#define PLATFORM_BATCH_MAX 64

struct platform_op {
    long number; /* mmap, munmap, mprotect or madvise; for an mmap of a file, args[4] is the sentry's descriptor */
    uint64_t args[6];
    uint64_t token;  /* of that descriptor, as for platform_map_file, or 0 */
    int lent_as;     /* the platform's own: the number under which the guest is to keep it */
    int base;        /* if not 0: the result of op number `base` - 1 is added to args[0] */
    uint64_t result; /* filled in */
};

/* Makes the calls in order, in one visit to the guest. Returns 0, or the error of the first that fails. */
MUST_USE int platform_batch(struct platform_thread *thread, struct platform_op *ops, size_t count);

/* Finishes the mmap that the thread is in, with `host_fd` behind the guest's descriptor; its access mode is the only
 * guard on the mapping. `args` are the host call's. Returns the result, or PLATFORM_CONTINUED if the host will give it.
 * `token` names this host description for good (see kernel_unique_id), and allows that faster way, in which the guest's
 * host process keeps the description until it execs: give 0 for a writable or memory file, if `args` differ from the
 * guest's, if the result is needed, or if the thread no longer shares descriptors with its siblings. */
long platform_map_file(struct platform_thread *thread, const uint64_t args[6], int host_fd, uint64_t token);
/* A handler returns this as it is: the call has no result to set. */
#define PLATFORM_CONTINUED (-600L)

/* Making and ending threads */

enum clone_kind {
    CLONE_KIND_FORK,         /* a process with a copy of the memory */
    CLONE_KIND_SHARE_MEMORY, /* a process in the same memory; the caller does vfork's waiting */
    CLONE_KIND_THREAD,
};

/* Parks. The child is stopped, with the parent's registers, a result of 0, and `thread_pointer` unless that is NULL.
 * It needs a fiber of its own. */
MUST_USE int platform_clone(struct platform_thread *parent, enum clone_kind kind, const uint64_t *thread_pointer,
                            struct platform_thread **child);
/* Parks; from any fiber. A stopped thread in a process of its own, already as platform_exec leaves one. */
MUST_USE int platform_spawn(struct platform *platform, struct platform_thread **thread);

/* Parks. Replaces the address space with one that holds only the stub, its small stack and the vDSO, and resets the
 * registers. Every sibling must have been through platform_exit. After a failure the old image is intact, unless the
 * thread has died. `argv`, if not 0, is the guest's own vector, and only gives the host's `ps` something to show. */
MUST_USE int platform_exec(struct platform_thread *thread, guest_addr argv);

/* What the host gave an address space. A guest needs a stack of its own: the stub's is the platform's. */
struct platform_image {
    guest_addr stub_start, stub_end;
    guest_addr stub_stack; /* which stays mapped */
    guest_addr vdso;
    uint64_t hwcap, hwcap2, min_signal_stack;
};

const struct platform_image *platform_image(const struct platform_thread *thread);

/* Parks. Ends the thread, dead or alive, and frees it. The last of a process waits until that is gone, fills `usage`
 * (which may be NULL) with what all its threads used, and returns true. */
bool platform_exit(struct platform_thread *thread, struct rusage *usage);

/* Says that the thread's whole process is to end. If that takes long, as it can when the guest has overwritten the
 * stub, the process is killed. */
void platform_doom(struct platform_thread *thread);
/* `died` is called from the loop if the host kills the thread while its fiber is parked outside the platform. */
void platform_set_owner(struct platform_thread *thread, void (*died)(void *owner), void *owner);

/* Ids in the sentry's own PID namespace, for CPU clocks and pidfd_open. An exec from another thread changes the tid. */
pid_t platform_host_tid(const struct platform_thread *thread);
pid_t platform_host_pid(const struct platform_thread *thread);

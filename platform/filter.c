#include "platform/filter.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "platform/internal.h"

#define HOST_MAP_DROPPABLE 0x08
#define MAP_OPTIONS                                                                                           \
    (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_STACK | MAP_POPULATE | MAP_32BIT | MAP_GROWSDOWN | \
     MAP_DENYWRITE)
#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
#define CLONE_HARMLESS                                                                                         \
    (CSIGNAL | CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_PARENT | CLONE_VFORK | \
     CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)

// clang-format off
#define ANONYMOUS(type) { SCMP_SYS(mmap), .why = "private anonymous memory", \
    .only = { ARG_MASKED_IS(3, ~(uint64_t)MAP_OPTIONS, MAP_ANONYMOUS | (type)) } }
#define ADVICE(advice) { SCMP_SYS(madvise), .why = "advice about its own pages", .only = { ARG_INT_IS(2, advice) } }
#define FUTEX(operation) { SCMP_SYS(futex), .why = "wait and wake, without priority inheritance", \
    .only = { ARG_MASKED_IS(1, (uint32_t)FUTEX_CMD_MASK, operation) } }
/* Clocks 0 to 7 and 11. Others name host processes, or need a privilege. */
#define ON_CLOCKS(name, reason) \
    { SCMP_SYS(name), .why = (reason), .only = { ARG_MASKED_IS(0, 0xfffffff8, 0) } }, \
    { SCMP_SYS(name), .why = (reason), .only = { ARG_INT_IS(0, CLOCK_TAI) } }
#define SEGMENT(code) { SCMP_SYS(arch_prctl), .why = "its own thread pointer", .only = { ARG_INT_IS(0, code) } }
#define OWN_LIMIT(resource) { SCMP_SYS(setrlimit), .why = "limit its own memory", .only = { ARG_INT_IS(0, resource) } }
#define CONTROL(command) { SCMP_SYS(fcntl), .why = "a hot command, which names no process to signal", \
    .only = { ARG_INT_IS(1, command) } }
/* Before its third version, Landlock lets O_RDONLY | O_TRUNC empty a file. */
#define OPENING(name, index) \
    { SCMP_SYS(name), .why = "open a file as it is", .only = { ARG_MASKED_IS(index, O_TRUNC, 0) } }, \
    { SCMP_SYS(name), .why = "open one to write", .only = { ARG_MASKED_IS(index, O_ACCMODE, O_WRONLY) } }, \
    { SCMP_SYS(name), .why = "open one to write", .only = { ARG_MASKED_IS(index, O_ACCMODE, O_RDWR) } }
#define IS_LENT(index) ARG_MASKED_IS(index, ~(LENT_COUNT - 1UL), LENT_MARK | LENT_FIRST)
#define IS_NOT_LENT(index) { index, SCMP_CMP_LT, LENT_MARK }
#define IS_MARKED ARG_IS(5, INJECTED_MARK)
#define IS_NOT_MARKED { 5, SCMP_CMP_NE, INJECTED_MARK }
#define PROTECTING(...) { SCMP_SYS(mprotect), .why = "protect its own memory", .only = { __VA_ARGS__ } }
#define IS_IN_PROGRAM { 0, SCMP_CMP_LT, PATCHED_PROGRAMS_END }
#define MAKES_WRITABLE ARG_MASKED_IS(2, ~(uint64_t)(PROT_READ | PROT_EXEC | PROT_GROWSDOWN), PROT_WRITE)
// clang-format on

const struct host_call guest_native_calls[] = {
    ANONYMOUS(MAP_PRIVATE),
    ANONYMOUS(HOST_MAP_DROPPABLE),
    { SCMP_SYS(mmap), .why = "map a file that it has been lent",
      .only = { ARG_ONLY_BITS(3, MAP_OPTIONS | MAP_PRIVATE | MAP_SHARED), IS_LENT(4) } },
    { SCMP_SYS(pread64), .why = "read a file that it has been lent", .only = { IS_LENT(0) } },
    { SCMP_SYS(munmap), .why = "give up its own memory" },
    { SCMP_SYS(brk), .why = "grow its own heap" },
    PROTECTING({ 0, SCMP_CMP_GE, PATCHED_PROGRAMS_END }, ARG_ONLY_BITS(2, PROT_ALL | PROT_GROWSDOWN)),
    PROTECTING(IS_IN_PROGRAM, ARG_ONLY_BITS(2, PROT_READ | PROT_EXEC | PROT_GROWSDOWN)),
    PROTECTING(IS_IN_PROGRAM, MAKES_WRITABLE, IS_MARKED),
    { SCMP_SYS(mremap), .why = "move or resize its own memory",
      .only = { ARG_ONLY_BITS(3, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP) } },
    ADVICE(MADV_NORMAL),
    ADVICE(MADV_RANDOM),
    ADVICE(MADV_SEQUENTIAL),
    ADVICE(MADV_WILLNEED),
    ADVICE(MADV_DONTNEED),
    ADVICE(MADV_FREE),
    ADVICE(MADV_DONTFORK),
    ADVICE(MADV_DOFORK),
    ADVICE(MADV_HUGEPAGE),
    ADVICE(MADV_NOHUGEPAGE),
    ADVICE(MADV_DONTDUMP),
    ADVICE(MADV_DODUMP),
    ADVICE(MADV_WIPEONFORK),
    ADVICE(MADV_KEEPONFORK),
    FUTEX(FUTEX_WAIT),
    FUTEX(FUTEX_WAKE),
    FUTEX(FUTEX_REQUEUE),
    FUTEX(FUTEX_CMP_REQUEUE),
    FUTEX(FUTEX_WAKE_OP),
    FUTEX(FUTEX_WAIT_BITSET),
    FUTEX(FUTEX_WAKE_BITSET),
    { SCMP_SYS(sched_yield), .why = "give up the processor" },
    { SCMP_SYS(nanosleep), .why = "sleep" },
    { SCMP_SYS(restart_syscall), .why = "go on with an interrupted sleep" },
    ON_CLOCKS(clock_gettime, "read a clock"),
    ON_CLOCKS(clock_getres, "read a clock's resolution"),
    ON_CLOCKS(clock_nanosleep, "sleep on a clock"),
    SEGMENT(ARCH_SET_FS),
    SEGMENT(ARCH_GET_FS),
    SEGMENT(ARCH_SET_GS),
    SEGMENT(ARCH_GET_GS),
    { 0 },
};

/* The sentry makes only clone, execveat and exit of the first six. The others are here because a call that stops
 * at its entry can be turned into one of those on the spot, which saves a stop. */
const struct host_call guest_traced_calls[] = {
    { SCMP_SYS(clone), .why = "make a traced thread, in no new namespace",
      .only = { ARG_ONLY_BITS(0, CLONE_HARMLESS), IS_NOT_MARKED } },
    { SCMP_SYS(fork), .why = "becomes a clone" },
    { SCMP_SYS(vfork), .why = "becomes a clone" },
    { SCMP_SYS(execveat), .why = "replace the image with the stub", .only = { IS_NOT_MARKED } },
    { SCMP_SYS(execve), .why = "becomes an execveat" },
    { SCMP_SYS(exit), .why = "end a thread", .only = { IS_NOT_MARKED } },
    OWN_LIMIT(RLIMIT_AS),
    OWN_LIMIT(RLIMIT_DATA),
    OWN_LIMIT(RLIMIT_STACK),
    { SCMP_SYS(getrusage), .why = "measure itself" },
    { SCMP_SYS(sched_setaffinity), .why = "choose its own processors", .only = { ARG_INT_IS(0, 0) } },
    { SCMP_SYS(setpriority), .why = "lower its own priority",
      .only = { ARG_INT_IS(0, PRIO_PROCESS), ARG_INT_IS(1, 0) } },
    { SCMP_SYS(msync), .why = "write back its own mappings" },
    { SCMP_SYS(mincore), .why = "ask about its own pages" },
    { SCMP_SYS(clock_gettime), .why = "read a sibling's CPU clock",
      .only = { ARG_MASKED_IS(0, 0x80000000, 0x80000000) } },
    { 0 },
};

/* A call that is named here is notified only for these arguments, whatever its row says, and trapped for the rest. */
const struct host_call guest_notified_calls[] = {
    { SCMP_SYS(mmap), .why = "map a file that the sentry hands over",
      .only = { ARG_MASKED_IS(3, MAP_ANONYMOUS, 0), IS_NOT_LENT(4) } },
    { SCMP_SYS(pread64), .why = "read one of its own descriptors", .only = { IS_NOT_LENT(0) } },
    { SCMP_SYS(mprotect), .why = "write its own code, once that is as it was in the file",
      .only = { IS_IN_PROGRAM, MAKES_WRITABLE, IS_NOT_MARKED } },
    { KNOCK_CALL, .why = "getpid, and from the stub a knock: the call that is meant lies in the thread's cell" },
    { SCMP_SYS(clone), .why = "as traced, without the stop", .only = { ARG_ONLY_BITS(0, CLONE_HARMLESS), IS_MARKED } },
    { SCMP_SYS(execveat), .why = "as traced, without the stop", .only = { IS_MARKED } },
    { SCMP_SYS(exit), .why = "as traced, without the stop", .only = { IS_MARKED } },
    { SCMP_SYS(recvmsg), .why = "take that file on the ptrace platform" },
    { SCMP_SYS(close), .why = "drop it afterwards" },
    { SCMP_SYS(sendto), .why = "send, but never connect a socket anew", .only = { ARG_MASKED_IS(3, MSG_FASTOPEN, 0) } },
    OPENING(open, 1),
    OPENING(openat, 2),
    CONTROL(F_DUPFD),
    CONTROL(F_DUPFD_CLOEXEC),
    CONTROL(F_GETFD),
    CONTROL(F_SETFD),
    CONTROL(F_GETFL),
    CONTROL(F_GETLK),
    CONTROL(F_SETLK),
    CONTROL(F_SETLKW),
    { SCMP_SYS(fcntl), .why = "set flags, but none that signals",
      .only = { ARG_INT_IS(1, F_SETFL), ARG_MASKED_IS(2, O_ASYNC, 0) } },
    { 0 },
};

bool call_is_traced(long number)
{
    return host_calls_name(guest_traced_calls, number) && !host_calls_name(guest_native_calls, number);
}

bool call_may_be_marked(long number)
{
    return number == SYS_clone || number == SYS_execveat || number == SYS_exit;
}

bool call_may_sleep(long number, const uint64_t args[6])
{
    if (number == SYS_futex)
        return (args[1] & FUTEX_CMD_MASK) != FUTEX_WAKE;
    return number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_restart_syscall;
}

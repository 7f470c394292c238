/* One process tracing another, and reaching into its memory. */
#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/syscalls/support/signals.h"

#define SYSCALL_STOP W_STOPCODE(SIGTRAP | 0x80)
#define EVENT_STOP(event, signo) W_STOPCODE((event) << 8 | (signo))
#define DEBUG_REGISTER(index) offsetof(struct user, u_debugreg[index])
#define WATCH_FIRST_FOR_WRITES 0x10001
#define INT3 0xcc

static volatile long shared_word;

/* Returns with the child stopped, just before `body`, whose result is its exit code. */
static pid_t start_tracee(int (*body)(void), long options)
{
    pid_t child = fork();

    if (child == 0) {
        REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && kill(getpid(), SIGSTOP) == 0);
        _exit(body());
    }
    REQUIRE(next_status(child, 0) == W_STOPCODE(SIGSTOP));
    REQUIRE(ptrace(PTRACE_SETOPTIONS, child, 0, options | PTRACE_O_EXITKILL) == 0);
    return child;
}

/* Returns the next status. */
static int resume(pid_t tracee, enum __ptrace_request request, long signo)
{
    REQUIRE(ptrace(request, tracee, 0, signo) == 0);
    return next_status(tracee, __WALL);
}

static struct user_regs_struct registers_of(pid_t tracee)
{
    struct user_regs_struct regs;

    REQUIRE(ptrace(PTRACE_GETREGS, tracee, 0, &regs) == 0);
    return regs;
}

static long message_of(pid_t tracee)
{
    long message;

    REQUIRE(ptrace(PTRACE_GETEVENTMSG, tracee, 0, &message) == 0);
    return message;
}

__attribute__((noinline)) static int give_shared_word(void)
{
    return (int)shared_word;
}

static int raise_twice(void)
{
    int failed = kill(getpid(), SIGTERM);

    return failed || kill(getpid(), SIGTERM);
}

static int make_two_calls(void)
{
    syscall(SYS_sched_yield);
    return (int)syscall(SYS_close, -1);
}

static int write_shared_word(void)
{
    shared_word = 5;
    return 0;
}

static int run_shell(void)
{
    return execl("/bin/sh", "sh", "-c", "exit 3", NULL);
}

static int fork_and_wait(void)
{
    pid_t child = fork();

    return child == 0 ? 7 : WEXITSTATUS(next_status(child, 0));
}

static void *exec_from_thread(void *unused)
{
    run_shell();
    return NULL;
}

static int start_execing_thread(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, exec_from_thread, NULL) || pause();
}

static void only_a_stopped_tracee_of_ones_own_takes_requests(void)
{
    pid_t stranger = start_idler(), tracee = start_tracee(pause, 0);

    REQUIRE_ERROR(ESRCH, ptrace(PTRACE_CONT, stranger, 0, 0));
    REQUIRE_ERROR(EPERM, ptrace(PTRACE_ATTACH, getpid(), 0, 0));
    REQUIRE_ERROR(EPERM, ptrace(PTRACE_ATTACH, tracee, 0, 0));
    REQUIRE_ERROR(EIO, ptrace(PTRACE_CONT, tracee, 0, 65));
    REQUIRE_ERROR(EIO, ptrace(PTRACE_INTERRUPT, tracee, 0, 0));
    REQUIRE_ERROR(EIO, ptrace(PTRACE_PEEKDATA, tracee, 8, 0));
    REQUIRE_ERROR(EIO, ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, cs), 0x10));
    REQUIRE_ERROR(EINVAL, ptrace(PTRACE_SETOPTIONS, tracee, 0, 1 << 16));
    REQUIRE(ptrace(PTRACE_CONT, tracee, 0, 0) == 0);
    REQUIRE_ERROR(ESRCH, ptrace(PTRACE_CONT, tracee, 0, 0));
    REQUIRE(resume(tracee, PTRACE_KILL, 0) == SIGKILL);
    REQUIRE(kill(stranger, SIGKILL) == 0);
}

static void a_tracer_may_suppress_or_replace_a_signal(void)
{
    pid_t tracee = start_tracee(raise_twice, 0);
    siginfo_t info;

    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_STOPCODE(SIGTERM));
    REQUIRE(ptrace(PTRACE_GETSIGINFO, tracee, 0, &info) == 0 && info.si_signo == SIGTERM && info.si_pid == tracee);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_STOPCODE(SIGTERM));
    REQUIRE(resume(tracee, PTRACE_CONT, SIGUSR1) == SIGUSR1);
}

static void a_tracer_sees_and_sets_the_mask_and_the_queue(void)
{
    pid_t tracee = start_tracee(give_shared_word, 0);
    struct __ptrace_peeksiginfo_args range = { .flags = PTRACE_PEEKSIGINFO_SHARED, .nr = 2 };
    uint64_t mask = 1UL << (SIGUSR1 - 1), seen;
    siginfo_t queued[2];

    REQUIRE(ptrace(PTRACE_SETSIGMASK, tracee, sizeof(mask), &mask) == 0 && kill(tracee, SIGUSR1) == 0);
    REQUIRE(ptrace(PTRACE_GETSIGMASK, tracee, sizeof(seen), &seen) == 0 && seen == mask);
    REQUIRE(ptrace(PTRACE_PEEKSIGINFO, tracee, &range, queued) == 1 && queued[0].si_signo == SIGUSR1);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == 0);
}

static void a_breakpoint_can_be_planted_hit_and_removed(void)
{
    pid_t tracee = start_tracee(give_shared_word, 0);
    long code = ptrace(PTRACE_PEEKTEXT, tracee, give_shared_word, 0);

    REQUIRE(ptrace(PTRACE_POKETEXT, tracee, give_shared_word, (code & ~0xffL) | INT3) == 0);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_STOPCODE(SIGTRAP));
    struct user_regs_struct regs = registers_of(tracee);
    REQUIRE(--regs.rip == (uintptr_t)give_shared_word && ptrace(PTRACE_SETREGS, tracee, 0, &regs) == 0);
    REQUIRE(ptrace(PTRACE_POKETEXT, tracee, give_shared_word, code) == 0);
    REQUIRE(ptrace(PTRACE_POKEDATA, tracee, &shared_word, 42) == 0);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_EXITCODE(42, 0));
}

static void a_hardware_watchpoint_stops_after_the_write(void)
{
    pid_t tracee = start_tracee(write_shared_word, 0);

    REQUIRE(ptrace(PTRACE_POKEUSER, tracee, DEBUG_REGISTER(0), &shared_word) == 0);
    REQUIRE(ptrace(PTRACE_POKEUSER, tracee, DEBUG_REGISTER(7), WATCH_FIRST_FOR_WRITES) == 0);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_STOPCODE(SIGTRAP));
    REQUIRE(ptrace(PTRACE_PEEKUSER, tracee, DEBUG_REGISTER(6), 0) & 1);
    REQUIRE(ptrace(PTRACE_PEEKDATA, tracee, &shared_word, 0) == 5 && resume(tracee, PTRACE_CONT, 0) == 0);
}

static void register_sets_are_clipped_to_their_size_and_can_be_written(void)
{
    pid_t tracee = start_tracee(give_shared_word, 0);
    static char area[1 << 15];
    struct iovec vector = { area, sizeof(area) };
    struct user_fpregs_struct floating;

    REQUIRE(ptrace(PTRACE_GETFPREGS, tracee, 0, &floating) == 0);
    floating.xmm_space[0] = 0x1234;
    REQUIRE(ptrace(PTRACE_SETFPREGS, tracee, 0, &floating) == 0);
    REQUIRE(ptrace(PTRACE_GETREGSET, tracee, NT_X86_XSTATE, &vector) == 0 && vector.iov_len < sizeof(area));
    memcpy(&floating, area, sizeof(floating));
    REQUIRE(floating.xmm_space[0] == 0x1234 && ptrace(PTRACE_SETREGSET, tracee, NT_X86_XSTATE, &vector) == 0);
    REQUIRE(ptrace(PTRACE_GETREGSET, tracee, NT_PRSTATUS, &vector) == 0);
    REQUIRE(vector.iov_len == sizeof(struct user_regs_struct) && resume(tracee, PTRACE_CONT, 0) == 0);
}

static void syscall_stops_show_every_call_and_may_change_it(void)
{
    pid_t tracee = start_tracee(make_two_calls, PTRACE_O_TRACESYSGOOD);
    struct __ptrace_syscall_info info;

    REQUIRE(resume(tracee, PTRACE_SYSCALL, 0) == SYSCALL_STOP);
    REQUIRE(ptrace(PTRACE_GET_SYSCALL_INFO, tracee, sizeof(info), &info) > 0);
    REQUIRE(info.op == PTRACE_SYSCALL_INFO_ENTRY && info.entry.nr == SYS_sched_yield);
    REQUIRE((long)registers_of(tracee).rax == -ENOSYS);
    REQUIRE(resume(tracee, PTRACE_SYSCALL, 0) == SYSCALL_STOP && registers_of(tracee).rax == 0);

    REQUIRE(resume(tracee, PTRACE_SYSCALL, 0) == SYSCALL_STOP && registers_of(tracee).orig_rax == SYS_close);
    REQUIRE(ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, orig_rax), SYS_getppid) == 0);
    REQUIRE(resume(tracee, PTRACE_SYSCALL, 0) == SYSCALL_STOP);
    REQUIRE(ptrace(PTRACE_GET_SYSCALL_INFO, tracee, sizeof(info), &info) > 0);
    REQUIRE(info.op == PTRACE_SYSCALL_INFO_EXIT && info.exit.rval == getpid());
    REQUIRE(ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, rax), 9) == 0);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_EXITCODE(9, 0));
}

static void an_emulated_call_is_not_made(void)
{
    pid_t tracee = start_tracee(make_two_calls, 0);

    REQUIRE(resume(tracee, PTRACE_SYSEMU, 0) == W_STOPCODE(SIGTRAP));
    REQUIRE(resume(tracee, PTRACE_SYSEMU, 0) == W_STOPCODE(SIGTRAP) && registers_of(tracee).orig_rax == SYS_close);
    REQUIRE(ptrace(PTRACE_POKEUSER, tracee, offsetof(struct user_regs_struct, rax), 4) == 0);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_EXITCODE(4, 0));
}

static void a_single_step_over_a_syscall_ends_just_after_it(void)
{
    pid_t tracee = start_tracee(make_two_calls, 0);
    struct user_regs_struct regs;
    uint64_t previous;

    do {
        previous = registers_of(tracee).rip;
        REQUIRE(resume(tracee, PTRACE_SINGLESTEP, 0) == W_STOPCODE(SIGTRAP));
        regs = registers_of(tracee);
    } while (regs.orig_rax != SYS_close);
    REQUIRE(regs.rip == previous + 2 && (long)regs.rax == -EBADF);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_EXITCODE(255, 0));
}

static void exec_raises_sigtrap_unless_an_event_is_asked_for(void)
{
    pid_t plain = start_tracee(run_shell, 0), tracee = start_tracee(run_shell, PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT);

    REQUIRE(resume(plain, PTRACE_CONT, 0) == W_STOPCODE(SIGTRAP) &&
            resume(plain, PTRACE_DETACH, 0) == W_EXITCODE(3, 0));
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == EVENT_STOP(PTRACE_EVENT_EXEC, SIGTRAP));
    REQUIRE(registers_of(tracee).orig_rax == SYS_execve);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == EVENT_STOP(PTRACE_EVENT_EXIT, SIGTRAP));
    REQUIRE(message_of(tracee) == W_EXITCODE(3, 0) && resume(tracee, PTRACE_CONT, 0) == W_EXITCODE(3, 0));
}

static void a_followed_child_starts_stopped_and_its_end_reaches_the_tracer_first(void)
{
    pid_t tracee = start_tracee(fork_and_wait, PTRACE_O_TRACEFORK);

    REQUIRE(resume(tracee, PTRACE_CONT, 0) == EVENT_STOP(PTRACE_EVENT_FORK, SIGTRAP));
    pid_t grandchild = (pid_t)message_of(tracee);
    REQUIRE(next_status(grandchild, 0) == W_STOPCODE(SIGSTOP) && ptrace(PTRACE_DETACH, tracee, 0, 0) == 0);
    REQUIRE(ptrace(PTRACE_CONT, grandchild, 0, 0) == 0);
    REQUIRE(waitid(P_PID, grandchild, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) == 0);
    REQUIRE(usleep(10000) == 0 && waitpid(tracee, NULL, WNOHANG) == 0);
    REQUIRE(next_status(grandchild, 0) == W_EXITCODE(7, 0) && next_status(tracee, 0) == W_EXITCODE(7, 0));
}

static void a_thread_that_execs_is_reported_under_the_leaders_id(void)
{
    pid_t tracee = start_tracee(start_execing_thread, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC);

    REQUIRE(resume(tracee, PTRACE_CONT, 0) == EVENT_STOP(PTRACE_EVENT_CLONE, SIGTRAP));
    pid_t thread = (pid_t)message_of(tracee);
    REQUIRE(next_status(thread, __WALL) == W_STOPCODE(SIGSTOP) && ptrace(PTRACE_CONT, thread, 0, 0) == 0);
    ptrace(PTRACE_CONT, tracee, 0, 0); /* it may have been ended already */
    REQUIRE(next_status(tracee, __WALL) == EVENT_STOP(PTRACE_EVENT_EXEC, SIGTRAP) && message_of(tracee) == thread);
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_EXITCODE(3, 0));
}

static void a_seized_tracee_can_be_interrupted_and_left_in_a_group_stop(void)
{
    pid_t tracee = start_idler();

    REQUIRE(ptrace(PTRACE_SEIZE, tracee, 0, 0) == 0);
    REQUIRE(resume(tracee, PTRACE_INTERRUPT, 0) == EVENT_STOP(PTRACE_EVENT_STOP, SIGTRAP));
    REQUIRE(kill(tracee, SIGSTOP) == 0 && resume(tracee, PTRACE_CONT, 0) == W_STOPCODE(SIGSTOP));
    REQUIRE(resume(tracee, PTRACE_CONT, SIGSTOP) == EVENT_STOP(PTRACE_EVENT_STOP, SIGSTOP));
    REQUIRE(ptrace(PTRACE_LISTEN, tracee, 0, 0) == 0 && waitpid(tracee, NULL, WNOHANG) == 0);
    REQUIRE(kill(tracee, SIGCONT) == 0 && next_status(tracee, 0) == EVENT_STOP(PTRACE_EVENT_STOP, SIGTRAP));
    REQUIRE(resume(tracee, PTRACE_CONT, 0) == W_STOPCODE(SIGCONT));
    REQUIRE(kill(tracee, SIGKILL) == 0 && next_status(tracee, 0) == SIGKILL);
}

static void attaching_stops_a_process_and_detaching_lets_it_go(void)
{
    pid_t tracee = start_idler();

    REQUIRE(resume(tracee, PTRACE_ATTACH, 0) == W_STOPCODE(SIGSTOP) && ptrace(PTRACE_DETACH, tracee, 0, 0) == 0);
    REQUIRE(kill(tracee, SIGTERM) == 0 && next_status(tracee, 0) == SIGTERM);
}

static void a_tracers_death_frees_or_kills_its_tracees(void)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    for (int kills = 0; kills <= 1; kills++) {
        int status;
        pid_t tracer = fork();
        if (tracer == 0)
            _exit((int)ptrace(PTRACE_SETOPTIONS, start_tracee(give_shared_word, 0), 0, kills ? PTRACE_O_EXITKILL : 0));
        REQUIRE(next_status(tracer, 0) == 0 && wait(&status) > 0 && status == (kills ? SIGKILL : 0));
    }
}

static void another_processs_memory_is_copied_up_to_the_first_fault(void)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), seen[8] = "";

    REQUIRE(mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    pid_t child = start_idler();
    struct iovec remote = { pages + 4092, 8 }, halves[] = { { "ab", 2 }, { "cdef", 4 } }, local = { seen, 8 };
    REQUIRE(process_vm_writev(child, halves, 2, &remote, 1, 0) == 4 && pages[4092] == 0);
    REQUIRE(process_vm_readv(child, &local, 1, &remote, 1, 0) == 4 && strcmp(seen, "abcd") == 0);
    REQUIRE_ERROR(EFAULT, process_vm_readv(child, &local, 1, &(struct iovec){ pages + 4096, 8 }, 1, 0));
    REQUIRE_ERROR(EINVAL, process_vm_readv(child, &local, 1, &remote, 1, 1));
    REQUIRE(kill(child, SIGKILL) == 0 && next_status(child, 0) == SIGKILL);
    REQUIRE_ERROR(ESRCH, process_vm_readv(child, &local, 1, &remote, 1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(only_a_stopped_tracee_of_ones_own_takes_requests),
        CHILD_TEST(a_tracer_may_suppress_or_replace_a_signal),
        CHILD_TEST(a_tracer_sees_and_sets_the_mask_and_the_queue),
        CHILD_TEST(a_breakpoint_can_be_planted_hit_and_removed),
        CHILD_TEST(a_hardware_watchpoint_stops_after_the_write),
        CHILD_TEST(register_sets_are_clipped_to_their_size_and_can_be_written),
        CHILD_TEST(syscall_stops_show_every_call_and_may_change_it),
        CHILD_TEST(an_emulated_call_is_not_made),
        CHILD_TEST(a_single_step_over_a_syscall_ends_just_after_it),
        CHILD_TEST(exec_raises_sigtrap_unless_an_event_is_asked_for),
        CHILD_TEST(a_followed_child_starts_stopped_and_its_end_reaches_the_tracer_first),
        CHILD_TEST(a_thread_that_execs_is_reported_under_the_leaders_id),
        CHILD_TEST(a_seized_tracee_can_be_interrupted_and_left_in_a_group_stop),
        CHILD_TEST(attaching_stops_a_process_and_detaching_lets_it_go),
        CHILD_TEST(a_tracers_death_frees_or_kills_its_tracees),
        CHILD_TEST(another_processs_memory_is_copied_up_to_the_first_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

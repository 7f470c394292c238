/* A process's own seccomp filters. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/syscalls/support/check.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

static long install(struct sock_filter *program, size_t bytes, unsigned flags)
{
    struct sock_fprog header = { (unsigned short)(bytes / sizeof *program), program };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &header);
}

static long answer(uint32_t number, uint32_t action, unsigned flags)
{
    struct sock_filter program[] = { LOAD(nr), UNLESS_EQUAL_SKIP(number, 1), RETURN(action),
                                     RETURN(SECCOMP_RET_ALLOW) };
    return install(program, sizeof program, flags);
}

static bool gives(long number, int code)
{
    return syscall(number) == -1 && errno == code;
}

static void expect_refusal(void *unused)
{
    (void)unused;
    REQUIRE(gives(SYS_getpgrp, EXDEV) && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);
}

static void stack_filters(void *unused)
{
    REQUIRE(answer(SYS_getpgrp, SECCOMP_RET_ERRNO | EBUSY, 0) == 0 && gives(SYS_getpgrp, EBUSY) && getppid() > 0);
    REQUIRE(answer(SYS_getpgrp, SECCOMP_RET_ERRNO | EXDEV, 0) == 0 && answer(SYS_getpgrp, SECCOMP_RET_ALLOW, 0) == 0);
    REQUIRE(wait_for(start_child(expect_refusal, unused)) == 0);
    REQUIRE(answer(SYS_getsid, SECCOMP_RET_TRACE, 0) == 0 && gives(SYS_getsid, ENOSYS));
}

static void strictest_and_newest_filter_wins_and_is_inherited(void **state)
{
    in_child(stack_filters, NULL);
}

static void forbid_executable_memory(void *unused)
{
    (void)unused;
    struct sock_filter program[] = {
        LOAD(nr),
        UNLESS_EQUAL_SKIP(SYS_mmap, 3),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | EACCES),
        RETURN(SECCOMP_RET_ALLOW),
    };

    REQUIRE(install(program, sizeof program, 0) == 0);
    REQUIRE(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED && errno == EACCES);
    REQUIRE(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED && usleep(1) == 0);
    REQUIRE(answer(SYS_sched_yield, SECCOMP_RET_ERRNO | EBUSY, 0) == 0 && gives(SYS_sched_yield, EBUSY));
}

static void filter_sees_memory_and_scheduling_calls(void **state)
{
    in_child(forbid_executable_memory, NULL);
}

static void emulate_call(int signo, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

    REQUIRE(signo == SIGSYS && info->si_syscall == SYS_getpgrp && info->si_errno == 7);
    REQUIRE(registers[REG_RAX] == SYS_getpgrp && (greg_t)info->si_call_addr == registers[REG_RIP]);
    registers[REG_RAX] = 4242;
}

static void trap_and_emulate(void *unused)
{
    (void)unused;
    REQUIRE(sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = emulate_call, .sa_flags = SA_SIGINFO }, NULL) == 0);
    REQUIRE(answer(SYS_getpgrp, SECCOMP_RET_TRAP | 7, 0) == 0 && syscall(SYS_getpgrp) == 4242);
}

static void trap_lets_a_handler_supply_the_result(void **state)
{
    in_child(trap_and_emulate, NULL);
}

static void *make_fatal_call(void *action)
{
    REQUIRE(answer(SYS_getpgrp, (uint32_t)(uintptr_t)action, 0) == 0);
    syscall(SYS_getpgrp);
    _exit(1);
}

static void outlive_thread(void *action)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, make_fatal_call, action) == 0 && pthread_join(thread, NULL) == 0);
}

static void kill_ends_the_thread_or_the_process(void **state)
{
    in_child(outlive_thread, (void *)SECCOMP_RET_KILL_THREAD);
    assert_int_equal(WTERMSIG(wait_for(start_child(outlive_thread, (void *)SECCOMP_RET_KILL_PROCESS))), SIGSYS);
}

static void *yield_until_refused(void *unused)
{
    while (sched_yield() == 0)
        continue;
    return unused;
}

static void synchronise(void *unused)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, yield_until_refused, unused) == 0);
    REQUIRE(answer(SYS_sched_yield, SECCOMP_RET_ERRNO | EBUSY, SECCOMP_FILTER_FLAG_TSYNC) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void tsync_reaches_a_running_thread(void **state)
{
    in_child(synchronise, NULL);
}

struct asker {
    atomic_int asked;
    atomic_bool is_filtered;
};

/* Often enough that a sandbox's fast path answers inside the guest. */
#define HOT_LOOK_UPS 1000

static void *ask_until_filtered(void *argument)
{
    struct asker *asker = argument;

    for (bool was_filtered = false; !was_filtered; asker->asked++) {
        was_filtered = asker->is_filtered;
        REQUIRE(access("/usr/missing", F_OK) == -1 && (errno == EBUSY || !was_filtered));
    }
    return NULL;
}

static void synchronise_with_asker(void *unused)
{
    struct asker asker = { 0 };
    pthread_t thread;

    REQUIRE(pthread_create(&thread, unused, ask_until_filtered, &asker) == 0);
    while (asker.asked < HOT_LOOK_UPS)
        sched_yield();
    REQUIRE(answer(SYS_access, SECCOMP_RET_ERRNO | EBUSY, SECCOMP_FILTER_FLAG_TSYNC) == 0);
    asker.is_filtered = true;
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void tsync_holds_for_the_very_next_look_up(void **state)
{
    in_child(synchronise_with_asker, NULL);
}

static void break_strict_mode(void *fd)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0 && write(*(int *)fd, "", 1) == 1);
    syscall(SYS_getpid);
    syscall(SYS_exit, 1);
}

static void strict_mode_allows_only_reading_and_writing(void **state)
{
    int ends[2];
    char byte;

    if (prctl(PR_GET_SECCOMP) != 0)
        skip();
    OK(pipe(ends));
    assert_int_equal(wait_for(start_child(break_strict_mode, &ends[1])), SIGKILL);
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 1);
}

static void offer_bad_filters(void *unused)
{
    (void)unused;
    struct sock_filter endless[] = { LOAD(nr) };
    struct sock_filter stray[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4096), RETURN(SECCOMP_RET_ALLOW) };
    struct sock_fprog header = { 1, stray + 1 };

    REQUIRE(geteuid() != 0 || setuid(2001) == 0);
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0)
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &header) < 0 && errno == EACCES);
    REQUIRE(install(endless, sizeof endless, 0) < 0 && errno == EINVAL);
    REQUIRE(install(stray, sizeof stray, 0) < 0 && errno == EINVAL);
    REQUIRE(install(stray, 0, 0) < 0 && errno == EINVAL);
    REQUIRE(answer(0, SECCOMP_RET_ALLOW, 1 << 20) < 0 && errno == EINVAL);
}

static void bad_filters_are_refused(void **state)
{
    in_child(offer_bad_filters, NULL);
    FAILS(EFAULT, syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL));
    OK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){ SECCOMP_RET_TRAP }));
    FAILS(EOPNOTSUPP, syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){ 0x12340000 }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(strictest_and_newest_filter_wins_and_is_inherited),
        TEST(filter_sees_memory_and_scheduling_calls),
        TEST(trap_lets_a_handler_supply_the_result),
        TEST(kill_ends_the_thread_or_the_process),
        TEST(tsync_reaches_a_running_thread),
        TEST(tsync_holds_for_the_very_next_look_up),
        TEST(strict_mode_allows_only_reading_and_writing),
        TEST(bad_filters_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

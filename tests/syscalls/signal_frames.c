/* Entering and leaving handlers: interrupted calls, alternate stacks, faults and the saved machine state. */
#include <linux/futex.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "tests/syscalls/support/signals.h"

#define AUTO_DISARM (int)(1U << 31)
#define PAGE 4096
#define PAGE_FAULT 14
#define PAGE_FAULT_WRITE 2
#define RESTART_CODE (-512L)
#define DEFAULT_SSE_CONTROL 0x1f80

static volatile sig_atomic_t calls;
static siginfo_t last_info;
static mcontext_t last_context;
static stack_t stack_in_handler;
static char spare_stack[1 << 16];
static int channel[2];
static uint32_t futex_word;

static void wake_on_fifth_call(int signo, siginfo_t *info, void *context)
{
    if (++calls % 5 == 0) {
        futex_word = 1;
        REQUIRE(write(channel[1], "x", 1) == 1);
    }
}

static void a_wait_fails_with_eintr_without_sa_restart(void)
{
    char byte;

    REQUIRE(pipe(channel) == 0);
    handle(SIGALRM, do_nothing, 0);
    start_ticking();
    REQUIRE_ERROR(EINTR, read(channel[0], &byte, 1));
    REQUIRE_ERROR(EINTR, syscall(SYS_futex, &futex_word, FUTEX_WAIT, 0, NULL));
}

static void a_wait_goes_on_with_sa_restart(void)
{
    char byte;

    REQUIRE(pipe(channel) == 0);
    handle(SIGALRM, wake_on_fifth_call, SA_RESTART);
    start_ticking();
    REQUIRE(read(channel[0], &byte, 1) == 1 && calls >= 5);
    futex_word = 0;
    REQUIRE_ERROR(EAGAIN, syscall(SYS_futex, &futex_word, FUTEX_WAIT, 0, NULL));
}

static void some_waits_are_never_restarted_after_a_handler(void)
{
    struct timespec left;
    sigset_t set = set_of(SIGUSR1, 0);

    handle(SIGALRM, do_nothing, SA_RESTART);
    start_ticking();
    REQUIRE_ERROR(EINTR, pause());
    REQUIRE_ERROR(EINTR, poll(NULL, 0, -1));
    REQUIRE_ERROR(EINTR, sigwaitinfo(&set, NULL));
    REQUIRE_ERROR(EINTR, syscall(SYS_nanosleep, &(struct timespec){ .tv_sec = 1000 }, &left));
    REQUIRE(left.tv_sec > 900 && left.tv_sec <= 1000);
}

static void a_stop_neither_breaks_nor_shortens_a_sleep(void)
{
    pid_t child = fork();

    if (child == 0) {
        int64_t start = now_on(CLOCK_MONOTONIC);
        REQUIRE(usleep(50000) == 0 && poll(NULL, 0, 50) == 0);
        _exit(now_on(CLOCK_MONOTONIC) - start < 100 * MILLISECOND);
    }
    int status;
    while (usleep(10000) == 0 && kill(child, SIGSTOP) == 0 && WIFSTOPPED(status = next_status(child, WUNTRACED)))
        REQUIRE(kill(child, SIGCONT) == 0);
    REQUIRE(status == 0);
}

static void look_at_stack(int signo, siginfo_t *info, void *context)
{
    char *frame = __builtin_frame_address(0);

    calls = frame > spare_stack && frame < spare_stack + sizeof(spare_stack);
    REQUIRE((uintptr_t)frame % 16 == 0 && sigaltstack(NULL, &stack_in_handler) == 0);
    if (stack_in_handler.ss_flags == SS_ONSTACK)
        REQUIRE_ERROR(EPERM, sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL));
}

static void only_sa_onstack_handlers_use_the_alternate_stack(void)
{
    stack_t stack = { .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) }, old;

    REQUIRE_ERROR(ENOMEM, sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = 100 }, NULL));
    REQUIRE_ERROR(EINVAL, sigaltstack(&(stack_t){ .ss_flags = 4 }, NULL));
    REQUIRE(sigaltstack(&stack, &old) == 0 && old.ss_flags == SS_DISABLE);
    handle(SIGUSR1, look_at_stack, 0);
    REQUIRE(raise(SIGUSR1) == 0 && !calls && stack_in_handler.ss_flags == 0);
    handle(SIGUSR1, look_at_stack, SA_ONSTACK);
    REQUIRE(raise(SIGUSR1) == 0 && calls && stack_in_handler.ss_flags == SS_ONSTACK);
}

static void a_self_disarming_stack_comes_back_after_the_handler(void)
{
    stack_t stack = { .ss_sp = spare_stack, .ss_flags = AUTO_DISARM, .ss_size = sizeof(spare_stack) };

    REQUIRE(sigaltstack(&stack, NULL) == 0);
    handle(SIGUSR1, look_at_stack, SA_ONSTACK);
    REQUIRE(raise(SIGUSR1) == 0 && calls && stack_in_handler.ss_flags == SS_DISABLE);
    REQUIRE(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == spare_stack && stack.ss_flags == AUTO_DISARM);
}

static void open_the_page(int signo, siginfo_t *info, void *context)
{
    last_info = *info;
    last_context = ((ucontext_t *)context)->uc_mcontext;
    REQUIRE(mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void a_page_fault_names_its_address_and_can_be_resumed(void)
{
    volatile char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    handle(SIGSEGV, open_the_page, 0);
    page[9] = 42;
    __asm__ volatile("" ::: "memory");
    REQUIRE(page[9] == 42 && last_info.si_addr == page + 9 && last_info.si_code == SEGV_ACCERR);
    REQUIRE(last_context.gregs[REG_TRAPNO] == PAGE_FAULT && last_context.gregs[REG_CR2] == (greg_t)(page + 9));
    REQUIRE(last_context.gregs[REG_ERR] & PAGE_FAULT_WRITE);
}

static void skip_instruction(int signo, siginfo_t *info, void *context)
{
    ucontext_t *saved = context;

    saved->uc_mcontext.gregs[REG_RIP] += 2;
    saved->uc_mcontext.gregs[REG_RAX] = RESTART_CODE;
    saved->uc_mcontext.fpregs->mxcsr |= _MM_ROUND_UP;
    sigaddset(&saved->uc_sigmask, SIGUSR2);
}

static void a_handler_may_edit_the_context_that_it_returns_to(void)
{
    long result = 0;

    handle(SIGILL, skip_instruction, 0);
    __asm__ volatile("ud2" : "+a"(result));
    REQUIRE(result == RESTART_CODE && _MM_GET_ROUNDING_MODE() == _MM_ROUND_UP && is_blocked(SIGUSR2));
}

static void spoil_vectors(int signo, siginfo_t *info, void *context)
{
    REQUIRE(_mm_getcsr() == DEFAULT_SSE_CONTROL);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_DOWN);
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroall" ::: "xmm7");
}

static void a_handler_starts_afresh_and_leaves_vector_state_intact(void)
{
    char before[32] = "all of a vector register's bits", after[32] = "";

    handle(SIGTRAP, spoil_vectors, 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vmovdqu %1, %%ymm7; int3; vmovdqu %%ymm7, %0" : "=m"(after) : "m"(before) : "xmm7");
    else
        __asm__ volatile("movdqu %1, %%xmm7; int3; movdqu %%xmm7, %0" : "=m"(after) : "m"(before) : "xmm7");
    REQUIRE(memcmp(before, after, __builtin_cpu_supports("avx") ? 32 : 16) == 0);
    REQUIRE(_MM_GET_ROUNDING_MODE() == _MM_ROUND_UP);
}

static int signal_that_ends(void (*body)(void))
{
    pid_t child = fork();

    if (child == 0) {
        REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0 && signal(SIGSEGV, SIG_DFL) != SIG_ERR);
        body();
        _exit(0);
    }
    return WTERMSIG(next_status(child, 0));
}

static void fault_while_blocked(void)
{
    handle(SIGILL, skip_instruction, 0);
    block(SIGILL, 0);
    __asm__ volatile("ud2");
}

static void take_signal_on_missing_stack(void)
{
    REQUIRE(sigaltstack(&(stack_t){ .ss_sp = (void *)PAGE, .ss_size = sizeof(spare_stack) / 2 }, NULL) == 0);
    handle(SIGUSR1, do_nothing, SA_ONSTACK);
    raise(SIGUSR1);
}

static void return_without_a_frame(void)
{
    __asm__ volatile("xor %%esp, %%esp; syscall" : : "a"(SYS_rt_sigreturn));
}

static void spoil_saved_vectors(int signo, siginfo_t *info, void *context)
{
    ((ucontext_t *)context)->uc_mcontext.fpregs->mxcsr = UINT32_MAX;
}

static void return_to_impossible_state(void)
{
    handle(SIGUSR1, spoil_saved_vectors, 0);
    raise(SIGUSR1);
}

static void what_cannot_be_delivered_or_returned_from_is_fatal(void)
{
    REQUIRE(signal_that_ends(fault_while_blocked) == SIGILL);
    REQUIRE(signal_that_ends(take_signal_on_missing_stack) == SIGSEGV);
    REQUIRE(signal_that_ends(return_without_a_frame) == SIGSEGV);
    REQUIRE(signal_that_ends(return_to_impossible_state) == SIGSEGV);
}

static void raise_blocked_signal(int number)
{
    if (number == SIGUSR1)
        raise(SIGUSR2);
}

/* The second signal is delivered by the first one's sigreturn, in a frame at the same address. */
static void floating_point_state_outlasts_signals_that_come_back_to_back(void)
{
    struct sigaction action = { .sa_handler = raise_blocked_signal };

    sigfillset(&action.sa_mask);
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    for (int i = 0; i < 500; i++) {
        unsigned before = _mm_getcsr();
        REQUIRE(raise(SIGUSR1) == 0 && _mm_getcsr() == before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(a_wait_fails_with_eintr_without_sa_restart),
        CHILD_TEST(a_wait_goes_on_with_sa_restart),
        CHILD_TEST(some_waits_are_never_restarted_after_a_handler),
        CHILD_TEST(a_stop_neither_breaks_nor_shortens_a_sleep),
        CHILD_TEST(only_sa_onstack_handlers_use_the_alternate_stack),
        CHILD_TEST(a_self_disarming_stack_comes_back_after_the_handler),
        CHILD_TEST(a_page_fault_names_its_address_and_can_be_resumed),
        CHILD_TEST(a_handler_may_edit_the_context_that_it_returns_to),
        CHILD_TEST(a_handler_starts_afresh_and_leaves_vector_state_intact),
        CHILD_TEST(what_cannot_be_delivered_or_returned_from_is_fatal),
        CHILD_TEST(floating_point_state_outlasts_signals_that_come_back_to_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

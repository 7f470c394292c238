/* Steps on masks, actions and pending signals. A thread signals only itself, so each handler runs at a known point. */
#include <poll.h>
#include <ucontext.h>

#include "calls.h"

bool has_sibling, is_vforked;

/* The first two are ignored by default. Only they are ever left with the default action. */
#define HARMLESS 2
static const int numbers[] = { SIGURG, SIGWINCH, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ, 40, 41 };
static char other_stack[1 << 18];

static unsigned bits_of(const sigset_t *set)
{
    unsigned bits = sigismember(set, SIGKILL) << COUNT(numbers);

    for (size_t i = 0; i < COUNT(numbers); i++)
        bits |= sigismember(set, numbers[i]) << i;
    return bits;
}

static sigset_t some_set(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (one_in(3))
            sigaddset(&set, numbers[i]);
    }
    if (one_in(8))
        sigaddset(&set, SIGKILL);
    return set;
}

static void handle(int number, siginfo_t *info, void *context)
{
    int error = errno;
    sigset_t mask;
    bool is_on_other_stack = (uintptr_t)&mask - (uintptr_t)other_stack < sizeof(other_stack);

    sigprocmask(SIG_BLOCK, NULL, &mask);
    note("  handler for %d: code %d value %d own %d, mask %#x after %#x, other stack %d", number, info->si_code,
         info->si_code == SI_QUEUE ? info->si_value.sival_int : 0, info->si_pid == getpid(), bits_of(&mask),
         bits_of(&((ucontext_t *)context)->uc_sigmask), is_on_other_stack);
    errno = error;
}

/* Its own change of the mask is undone by its return, and its change of the saved mask is not. */
static void handle_and_mask(int number, siginfo_t *info, void *context)
{
    sigset_t more;

    handle(number, info, context);
    sigemptyset(&more);
    sigaddset(&more, SIGUSR1);
    sigprocmask(SIG_BLOCK, &more, NULL);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGUSR2);
}

static void note_action(int number, const struct sigaction *action)
{
    const char *kind = action->sa_handler == SIG_DFL    ? "default"
                       : action->sa_handler == SIG_IGN  ? "ignored"
                       : action->sa_sigaction == handle ? "handled"
                                                        : "handled with a mask";

    note("  %d is %s, flags %#x mask %#x", number, kind,
         action->sa_flags & (SA_SIGINFO | SA_RESTART | SA_NODEFER | SA_ONSTACK | SA_RESETHAND),
         bits_of(&action->sa_mask));
}

void note_signal_state(void)
{
    struct sigaction action;
    sigset_t mask, pending;
    stack_t stack;

    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    sigaltstack(NULL, &stack);
    note("mask %#x, pending %#x, other stack %#x of %zu", bits_of(&mask), bits_of(&pending), stack.ss_flags,
         stack.ss_size);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        sigaction(numbers[i], NULL, &action);
        note_action(numbers[i], &action);
    }
}

void catch_fatal_signals(void)
{
    for (size_t i = HARMLESS; i < COUNT(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){ .sa_sigaction = handle, .sa_flags = SA_SIGINFO }, NULL);
}

static void set_action(void)
{
    unsigned index = below(COUNT(numbers));
    struct sigaction old, action = { .sa_mask = some_set() };

    action.sa_flags = SA_SIGINFO | ONE_OF(0, SA_RESTART, SA_NODEFER, SA_ONSTACK, SA_ONSTACK | SA_NODEFER);
    action.sa_sigaction = one_in(4) ? handle_and_mask : handle;
    if (index < HARMLESS && one_in(2))
        action.sa_flags |= SA_RESETHAND;
    if (one_in(5))
        action.sa_handler = index < HARMLESS && one_in(2) ? SIG_DFL : SIG_IGN;
    CALL(sigaction(numbers[index], &action, &old), "sigaction");
    note_action(numbers[index], &old);
    note_action(numbers[index], &action);
}

static void set_mask(void)
{
    int how = ONE_OF(SIG_BLOCK, SIG_BLOCK, SIG_UNBLOCK, SIG_UNBLOCK, SIG_SETMASK, 77);
    sigset_t set = some_set(), old;

    if (CALL(sigprocmask(how, &set, &old), "sigprocmask %d %#x", how, bits_of(&set)) == 0)
        note("  was %#x", bits_of(&old));
}

static void send_signal(void)
{
    int number = numbers[below(COUNT(numbers))], value = below(100);

    if (has_sibling || (!is_vforked && one_in(3)))
        CALL(raise(number), "raise %d", number);
    else if (one_in(2))
        CALL(kill(getpid(), number), "kill %d", number);
    else
        CALL(sigqueue(getpid(), number, (union sigval){ .sival_int = value }), "sigqueue %d %d", number, value);
}

static void take_pending(void)
{
    sigset_t set = some_set();
    siginfo_t info;

    CALL(sigtimedwait(&set, &info, &(struct timespec){ 0 }), "sigtimedwait %#x", bits_of(&set));
}

static void unblock_for_a_call(void)
{
    sigset_t set = some_set();

    CALL(ppoll(NULL, 0, &(struct timespec){ 0 }, &set), "ppoll with mask %#x", bits_of(&set));
}

static void set_stack(void)
{
    stack_t stack = { .ss_sp = other_stack, .ss_flags = ONE_OF(0, 0, 0, SS_DISABLE, 64) };

    stack.ss_size = one_in(6) ? 100 : sizeof(other_stack);
    CALL(sigaltstack(&stack, NULL), "sigaltstack %#x %zu", stack.ss_flags, stack.ss_size);
}

static void make_bad_calls(void)
{
    uint64_t block = 1 << (SIGUSR2 - 1), action[4] = { (uintptr_t)SIG_IGN };

    CALL(syscall(SYS_rt_sigprocmask, SIG_BLOCK, BAD_POINTER, NULL, 8), "sigprocmask from nowhere");
    CALL(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &block, NULL, 4), "sigprocmask of a wrong size");
    CALL(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &block, BAD_POINTER, 8), "sigprocmask to nowhere");
    CALL(syscall(SYS_rt_sigaction, SIGUSR1, BAD_POINTER, NULL, 8), "sigaction from nowhere");
    CALL(syscall(SYS_rt_sigaction, SIGURG, action, BAD_POINTER, 8), "sigaction to nowhere");
    CALL(syscall(SYS_rt_sigaction, SIGKILL, action, NULL, 8), "sigaction for SIGKILL");
    CALL(syscall(SYS_rt_sigaction, 65, NULL, action, 8), "sigaction for 65");
    CALL(syscall(SYS_rt_sigaction, 0, NULL, action, 8), "sigaction for 0");
}

const struct step signal_steps[] = {
    { set_action, 8 },        { set_mask, 12 },      { send_signal, 14 },
    { note_signal_state, 3 }, { take_pending, 2 },   { unblock_for_a_call, 2 },
    { set_stack, 2 },         { make_bad_calls, 1 }, { 0 },
};

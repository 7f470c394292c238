#include "base/crash.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"

#define CRASH_STATUS 125
#define MOST_FRAMES 48

/* A signal handler has no other way to them. */
static const char *crashed_process = "launcher";
static volatile sig_atomic_t crashing;

PRINTF_LIKE(1) static void say(const char *format, ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    host_write_all(STDERR_FILENO, line, strlen(line));
}

static _Noreturn void leave(void)
{
    for (;;)
        syscall(SYS_exit_group, CRASH_STATUS);
}

/* libunwind's own reader probes each address with calls that we may not make. A bad address ends the report instead. */
__attribute__((no_sanitize("address"))) static int read_own_memory(unw_addr_space_t space, unw_word_t address,
                                                                   unw_word_t *value, int write, void *argument)
{
    if (write)
        return -UNW_EINVAL;
    *value = *(const unw_word_t *)address;
    return 0;
}

static void print_frame(int depth, uintptr_t address)
{
    Dl_info place = { 0 };

    dladdr((void *)address, &place);
    say("agentsentry:   #%-2d %s+0x%lx %s\n", depth, place.dli_fname ? basename(place.dli_fname) : "?",
        address - (uintptr_t)place.dli_fbase, place.dli_sname ? place.dli_sname : "");
}

static _Noreturn void print_backtrace_and_leave(unw_context_t *context, bool in_signal)
{
    unw_cursor_t cursor;
    int depth = 0;

    unw_get_accessors(unw_local_addr_space)->access_mem = read_own_memory;
    if (unw_init_local2(&cursor, context, in_signal ? UNW_INIT_SIGNAL_FRAME : 0) < 0)
        leave();
    say("agentsentry: backtrace (`addr2line -fipe PROGRAM OFFSET` gives the line):\n");
    do {
        unw_word_t address = 0;
        unw_get_reg(&cursor, UNW_REG_IP, &address);
        print_frame(depth, depth ? address - 1 : address);
    } while (++depth < MOST_FRAMES && unw_step(&cursor) > 0);
    leave();
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    if (crashing)
        leave();
    crashing = true;
    if (number == SIGSYS && info->si_code > 0)
        say("agentsentry: the %s crashed: host syscall %d is not on its allow-list\n", crashed_process,
            info->si_syscall);
    else
        say("agentsentry: the %s crashed: SIG%s at %p\n", crashed_process, sigabbrev_np(number),
            info->si_code > 0 ? info->si_addr : NULL);
    print_backtrace_and_leave(context, true);
}

void panic(const char *format, ...)
{
    char message[512];
    unw_context_t context;
    va_list arguments;

    crashing = true;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    say("agentsentry: the %s crashed: %s\n", crashed_process, message);
    unw_getcontext(&context);
    print_backtrace_and_leave(&context, false);
}

void crash_handler_install(const char *process_name)
{
    static const int fatal[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS };
    static char stack[128 * KIB];
    struct sigaction action = { .sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER };
    sigset_t handled;

    crashed_process = process_name;
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
    sigemptyset(&handled);
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
        sigaction(fatal[i], &action, NULL);
        sigaddset(&handled, fatal[i]);
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

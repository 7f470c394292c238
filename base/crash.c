#include "base/crash.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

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

static _Unwind_Reason_Code print_frame(struct _Unwind_Context *context, void *depth)
{
    int is_exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    Dl_info place = { 0 };

    if (!depth || !address)
        return _URC_END_OF_STACK;
    address -= !is_exact;
    dladdr((void *)address, &place);
    say("agentsentry:   #%-2d %s+0x%lx %s\n", (*(int *)depth)++, place.dli_fname ? basename(place.dli_fname) : "?",
        address - (uintptr_t)place.dli_fbase, place.dli_sname ? place.dli_sname : "");
    return *(int *)depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A bad address on the stack ends the report, by a second signal. */
static _Noreturn void print_backtrace_and_leave(void)
{
    say("agentsentry: backtrace (`addr2line -fipe PROGRAM OFFSET` gives the line):\n");
    _Unwind_Backtrace(print_frame, &(int){ 0 });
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
    print_backtrace_and_leave();
}

void panic(const char *format, ...)
{
    char message[512];
    va_list arguments;

    crashing = true;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    say("agentsentry: the %s crashed: %s\n", crashed_process, message);
    print_backtrace_and_leave();
}

void crash_handler_rehearse(void)
{
    _Unwind_Backtrace(print_frame, NULL);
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

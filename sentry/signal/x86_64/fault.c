/* The host tells a tracer of a fault only by its siginfo, so what the processor said is worked out from that. */
#include "sentry/signal/x86_64/frame.h"
#include "sentry/task/task.h"

enum exception {
    EXCEPTION_DIVIDE = 0,
    EXCEPTION_DEBUG = 1,
    EXCEPTION_BREAKPOINT = 3,
    EXCEPTION_INVALID_OPCODE = 6,
    EXCEPTION_PROTECTION = 13,
    EXCEPTION_PAGE = 14,
    EXCEPTION_ALIGNMENT = 17,
    EXCEPTION_SIMD = 19,
};

#define PAGE_WAS_PRESENT 0x1
#define PAGE_WAS_WRITTEN 0x2
#define PAGE_FROM_USER 0x4
#define PAGE_WAS_EXECUTED 0x10

/* A fault on a page that can be read was a write. On any other page a write looks like a read. */
static struct signal_fault page_fault(struct task *task, guest_addr address)
{
    struct signal_fault fault = { .trap = EXCEPTION_PAGE, .error = PAGE_FROM_USER, .address = address.value };
    char byte;
    bool readable = copy_from_guest(task, &byte, address, 1) == 0;

    if (readable)
        fault.error |= PAGE_WAS_PRESENT;
    if (address.value == platform_regs(task->thread)->rip)
        fault.error |= PAGE_WAS_EXECUTED;
    else if (readable)
        fault.error |= PAGE_WAS_WRITTEN;
    return fault;
}

static enum exception exception_behind(const siginfo_t *info)
{
    switch (info->si_signo) {
    case SIGILL:
        return EXCEPTION_INVALID_OPCODE;
    case SIGFPE:
        return info->si_code == FPE_INTDIV ? EXCEPTION_DIVIDE : EXCEPTION_SIMD;
    case SIGTRAP:
        return info->si_code == SI_KERNEL ? EXCEPTION_BREAKPOINT : EXCEPTION_DEBUG;
    default:
        if (info->si_code == SI_KERNEL)
            return EXCEPTION_PROTECTION;
        return info->si_signo == SIGBUS && info->si_code == BUS_ADRALN ? EXCEPTION_ALIGNMENT : EXCEPTION_PAGE;
    }
}

void frame_record_fault(struct task *task, const siginfo_t *info)
{
    if (info->si_signo == SIGSYS)
        return;
    enum exception exception = exception_behind(info);
    if (exception == EXCEPTION_PAGE)
        task->signals.last_fault = page_fault(task, GUEST_ADDR(info->si_addr));
    else
        task->signals.last_fault = (struct signal_fault){ .trap = exception };
}

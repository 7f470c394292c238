#include <elf.h>
#include <sys/ptrace.h>

#include "base/memory.h"
#include "platform/x86_64/abi.h"

#define LARGEST_XSAVE (64 * KIB)
#define DEBUG_REGISTERS 8

struct user_regs_struct *platform_regs(struct platform_thread *thread)
{
    thread_stop(thread);
    return &thread->regs;
}

size_t measure_xsave(struct platform_thread *thread)
{
    AUTO_FREE void *area = mem_alloc_raw(LARGEST_XSAVE);
    struct iovec part = { area, LARGEST_XSAVE };

    return area && host_ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, (uintptr_t)&part) == 0 ? part.iov_len : 0;
}

size_t platform_xsave_size(struct platform_thread *thread)
{
    return thread->platform->xsave_size;
}

static int ask_stopped(int request, struct platform_thread *thread, uintptr_t address, uintptr_t data)
{
    return thread_stop(thread) ? (int)host_ptrace(request, thread, address, data) : -ESRCH;
}

int platform_get_xsave(struct platform_thread *thread, void *area)
{
    struct iovec part = { area, thread->platform->xsave_size };
    return ask_stopped(PTRACE_GETREGSET, thread, NT_X86_XSTATE, (uintptr_t)&part);
}

int platform_set_xsave(struct platform_thread *thread, const void *area)
{
    struct iovec part = { (void *)area, thread->platform->xsave_size };
    return ask_stopped(PTRACE_SETREGSET, thread, NT_X86_XSTATE, (uintptr_t)&part);
}

static int ask_debug_register(int request, struct platform_thread *thread, int index, uintptr_t data)
{
    if (index < 0 || index >= DEBUG_REGISTERS)
        return -EIO;
    return ask_stopped(request, thread, offsetof(struct user, u_debugreg) + index * sizeof(uint64_t), data);
}

int platform_get_debug_register(struct platform_thread *thread, int index, uint64_t *value)
{
    return ask_debug_register(PTRACE_PEEKUSER, thread, index, (uintptr_t)value);
}

int platform_set_debug_register(struct platform_thread *thread, int index, uint64_t value)
{
    return ask_debug_register(PTRACE_POKEUSER, thread, index, value);
}

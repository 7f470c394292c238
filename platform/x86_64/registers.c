#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/memory.h"
#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

#define LARGEST_XSAVE (64 * KIB)
#define ENABLED_FEATURES_OFFSET 464
#define DEBUG_REGISTERS 8

struct user_regs_struct *platform_regs(struct platform_thread *thread)
{
    thread_stop(thread);
    return &thread->regs;
}

struct user_regs_struct *platform_general_regs(struct platform_thread *thread)
{
    if (!thread->has_general_regs)
        thread_stop(thread);
    return &thread->regs;
}

void measure_xsave(struct platform_thread *thread)
{
    AUTO_FREE char *area = mem_alloc_raw(LARGEST_XSAVE);
    struct iovec part = { area, LARGEST_XSAVE };

    if (!area || host_ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, (uintptr_t)&part) != 0)
        return;
    thread->platform->xsave_size = part.iov_len;
    memcpy(&thread->platform->xsave_features, area + ENABLED_FEATURES_OFFSET, sizeof(uint64_t));
}

uint64_t platform_xsave_features(struct platform_thread *thread)
{
    return thread->platform->xsave_features;
}

bool platform_moves_own_fpu(const struct platform_thread *thread)
{
    return knock_can_resume(thread, &thread->regs);
}

int platform_settle_fpu(struct platform_thread *thread)
{
    struct cell *cell = thread->resident.cell;

    if (!thread->resident.fpu.load.area)
        return 0;
    if (!thread_hold(thread))
        return -ESRCH;
    struct user_regs_struct regs = thread->regs;
    cell->fpu = thread->resident.fpu;
    thread->resident.fpu = (struct fpu_moves){ 0 };
    int result = inject_routine(thread, STUB_MOVE_FPU, &regs, NULL, NULL);
    cell->fpu = thread->resident.fpu;
    return result;
}

static int plan_fpu_moves(struct platform_thread *thread, struct fpu_moves moves)
{
    int result = platform_settle_fpu(thread);

    if (result == 0)
        thread->resident.fpu = moves;
    return result;
}

int platform_push_fpu(struct platform_thread *thread, guest_addr area, uint64_t features)
{
    const uint64_t protection_keys = 1 << 9;
    uint64_t fresh = thread->process->space->stub + STUB_FRESH_FPU;

    return plan_fpu_moves(thread,
                          (struct fpu_moves){ { area.value, features }, { fresh, features & ~protection_keys } });
}

int platform_pop_fpu(struct platform_thread *thread, guest_addr area, uint64_t features)
{
    return plan_fpu_moves(thread, (struct fpu_moves){ .load = { area.value, features } });
}

size_t platform_xsave_size(struct platform_thread *thread)
{
    return thread->platform->xsave_size;
}

static int ask_stopped(int request, struct platform_thread *thread, uintptr_t address, uintptr_t data)
{
    return platform_settle_fpu(thread)
               ?: thread_stop(thread) ? (int)host_ptrace(request, thread, address, data)
                                      : -ESRCH;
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

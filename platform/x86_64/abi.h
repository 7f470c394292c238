/* Where a syscall's number, arguments and result lie in the registers. */
#pragma once

#include <linux/audit.h>
#include <sys/syscall.h>

#include "platform/internal.h"
#include "platform/x86_64/registers.h"

#define NATIVE_AUDIT_ARCH AUDIT_ARCH_X86_64
#define X32_CALL_BIT 0x40000000
#define EFLAGS_TRAP 0x100
#define USER_CODE_SEGMENT 0x33
/* No guest can map it, so a thread that resumes there runs nothing. */
#define FAULTING_ADDRESS 0xffff800000000000

static inline bool call_is_foreign(uint32_t arch, long number)
{
    return arch != NATIVE_AUDIT_ARCH || (number > 0 && (number & X32_CALL_BIT));
}

static inline long regs_call(const struct user_regs_struct *regs)
{
    return (int)regs->orig_rax;
}

static inline void regs_set_call(struct user_regs_struct *regs, long number)
{
    regs->orig_rax = number;
}

static inline long regs_result(const struct user_regs_struct *regs)
{
    return (long)regs->rax;
}

static inline void regs_set_result(struct user_regs_struct *regs, long result)
{
    regs->rax = result;
}

/* arch_prctl is the one native call that changes a register other than the result. */
static inline void regs_keep_segment_bases(struct user_regs_struct *regs, const struct user_regs_struct *after_call)
{
    regs->fs_base = after_call->fs_base;
    regs->gs_base = after_call->gs_base;
}

static inline void regs_get_args(const struct user_regs_struct *regs, uint64_t args[6])
{
    args[0] = regs->rdi;
    args[1] = regs->rsi;
    args[2] = regs->rdx;
    args[3] = regs->r10;
    args[4] = regs->r8;
    args[5] = regs->r9;
}

static inline void regs_set_args(struct user_regs_struct *regs, const uint64_t args[6])
{
    regs->rdi = args[0];
    regs->rsi = args[1];
    regs->rdx = args[2];
    regs->r10 = args[3];
    regs->r8 = args[4];
    regs->r9 = args[5];
}

/* The stub's routines take these beside the arguments. Not rax: the host may still have a result to store there. */
static inline void regs_set_operands(struct user_regs_struct *regs, uint64_t first, uint64_t second)
{
    regs->rbx = first;
    regs->r12 = second;
}

static inline void regs_jump_to_stub(struct user_regs_struct *regs, uint64_t address)
{
    regs->rip = address;
    regs->cs = USER_CODE_SEGMENT;
    regs->eflags &= ~(uint64_t)EFLAGS_TRAP;
    regs_set_call(regs, -1);
}

/* Ends the call that the thread is in, winding it back if its result asks for a restart. */
static inline void regs_leave_call(struct user_regs_struct *regs)
{
    if (regs_call(regs) >= 0 && is_restart_code(regs_result(regs))) {
        regs->rax = regs_result(regs) == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : regs->orig_rax;
        regs->rip -= SYSCALL_INSTRUCTION_BYTES;
    }
    regs_set_call(regs, -1);
}

static inline void regs_take_general(struct user_regs_struct *regs, const struct user_regs_struct *from)
{
#define TAKE_REGISTER(name) regs->name = from->name;
    GENERAL_REGISTERS(TAKE_REGISTER)
    regs->orig_rax = from->orig_rax;
    regs->cs = from->cs;
    regs->ss = from->ss;
}

static inline void regs_set_ending(struct user_regs_struct *regs, bool knocks)
{
    regs->r13 = knocks;
}

static inline uint64_t regs_instruction(const struct user_regs_struct *regs)
{
    return regs->rip;
}

static inline uint64_t regs_stack(const struct user_regs_struct *regs)
{
    return regs->rsp;
}

/* Leaves the platform's `xsave_size` 0 if the processor has no XSAVE. */
void measure_xsave(struct platform_thread *thread);

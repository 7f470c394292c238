/* A thread's registers in DWARF's numbering. */
#pragma once

#include <string.h>

#include "gofer/protocol/testbed.h"
#include "platform/platform.h"

/* May park. */
static inline void dwarf_registers(struct platform_thread *thread, uint64_t registers[FINDING_REGISTER_COUNT])
{
    const struct user_regs_struct *regs = platform_regs(thread);
    const uint64_t ordered[FINDING_REGISTER_COUNT] = {
        regs->rax, regs->rdx, regs->rcx, regs->rbx, regs->rsi, regs->rdi, regs->rbp, regs->rsp, regs->r8,
        regs->r9,  regs->r10, regs->r11, regs->r12, regs->r13, regs->r14, regs->r15, regs->rip,
    };

    memcpy(registers, ordered, sizeof(ordered));
}

/* What the loader needs to know about x86-64. */
#pragma once

#include <elf.h>

#include "platform/platform.h"

#define ABI_ELF_MACHINE EM_X86_64
#define ABI_PLATFORM_NAME "x86_64"
#define ABI_STACK_ALIGNMENT 16

/*
 * Position-independent programs go just below the heap that the host gives the stub, which starts at 0x555555554000.
 * The sanitizers accept this range, and `end` lies below sbrk(0) as some programs assume.
 */
#define ABI_PROGRAM_BASE 0x550000000000UL
#define ABI_PROGRAM_RANGE (256 * GIB)

/* But one whose syscall sites are redirected goes below PATCHED_PROGRAMS_END. */
#define ABI_LOW_PROGRAM_BASE (4 * GIB)
#define ABI_LOW_PROGRAM_RANGE (56 * GIB)
/* The host keeps these last 16 GiB for stacks, and places no other mapping there unasked. */
#define ABI_STACK_TOP 0x7fff00000000UL
#define ABI_STACK_RANGE (8 * GIB)

/* Parks. The other registers are as platform_exec left them. */
static inline void abi_set_entry(struct platform_thread *thread, uint64_t entry, uint64_t stack_pointer)
{
    struct user_regs_struct *registers = platform_general_regs(thread);
    registers->rip = entry;
    registers->rsp = stack_pointer;
}

/* A tracee's registers as ptrace shows them on x86-64. The tracee is stopped, or is the caller. All may park. */
#pragma once

#include <linux/audit.h>

#include "platform/platform.h"

struct task;

#define REGISTERS_ARCHITECTURE AUDIT_ARCH_X86_64
/* The sets that PTRACE_GETREGS and PTRACE_GETFPREGS move. */
#define REGISTERS_GENERAL_BYTES sizeof(struct user_regs_struct)
#define REGISTERS_FLOATING_BYTES sizeof(struct user_fpregs_struct)

/* Move up to `size` bytes of an NT_* register set between the tracee and its tracer's memory. Return how many. */
long registers_get_set(struct task *tracer, struct task *tracee, uint64_t set, guest_addr to, uint64_t size);
long registers_put_set(struct task *tracer, struct task *tracee, uint64_t set, guest_addr from, uint64_t size);

/* A word of `struct user`. Return 0, -EIO or -EINVAL. */
MUST_USE int registers_peek(struct task *tracee, uint64_t offset, uint64_t *word);
MUST_USE int registers_poke(struct task *tracee, uint64_t offset, uint64_t word);

/* PTRACE_GET_SYSCALL_INFO's view: the call that the task is in, and where it is. */
void registers_get_call(struct task *task, long *number, uint64_t args[6]);
uint64_t registers_instruction(struct task *task);

/* Whether the next thing that the task does is a syscall, for the first time or again. */
bool registers_at_syscall(struct task *task);
/* Whether the exec call `number` has succeeded. If so, the new registers are made to show the task still in it. */
bool registers_finish_exec(struct task *task, long number);

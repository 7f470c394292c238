/* A guest thread's registers on x86-64. */
#pragma once

#include <sys/user.h>

#include "base/macros.h"

struct platform_thread;

#define SYSCALL_INSTRUCTION_BYTES 2

/* Brings the thread to a full stop if need be, and so may park. Changes take effect when it next runs. As in Linux,
 * orig_rax is the call that the thread is in or has just made, or -1; rax is its result, and -ENOSYS until then.
 * Never NULL: a dead thread has scratch registers. A write that the host refuses (a bad selector) kills the process. */
struct user_regs_struct *platform_regs(struct platform_thread *thread);

/* The same, often with no stop: only the sixteen general registers, rip, the flags, orig_rax, cs and ss count. */
struct user_regs_struct *platform_general_regs(struct platform_thread *thread);

/* The features that the host has enabled. */
uint64_t platform_xsave_features(struct platform_thread *thread);
/* The XSAVE area, in the standard format that ptrace uses. All of these stop the thread, and so may park. */
size_t platform_xsave_size(struct platform_thread *thread);
MUST_USE int platform_get_xsave(struct platform_thread *thread, void *area);
/* Gives -EINVAL for an area that the processor would refuse. */
MUST_USE int platform_set_xsave(struct platform_thread *thread, const void *area);

MUST_USE int platform_get_debug_register(struct platform_thread *thread, int index, uint64_t *value);
MUST_USE int platform_set_debug_register(struct platform_thread *thread, int index, uint64_t value);

/* The alternate signal stack. `sp` is always the guest's stack pointer. */
#pragma once

#include <signal.h>

#include "sentry/task/signal_state.h"

#define SIGNAL_STACK_AUTO_DISARM (1U << 31) /* SS_AUTODISARM */
#define SIGNAL_STACK_DISABLED ((struct signal_stack){ .flags = SS_DISABLE })

static inline bool signal_stack_contains(const struct signal_stack *stack, uint64_t sp)
{
    return sp > stack->base && sp - stack->base <= stack->size;
}

/* A stack that disarms itself never counts as in use, since its handler may have switched away from it. */
static inline bool signal_stack_in_use(const struct signal_stack *stack, uint64_t sp)
{
    return !(stack->flags & SIGNAL_STACK_AUTO_DISARM) && signal_stack_contains(stack, sp);
}

/* The two halves of sigaltstack(). The second returns 0, -EPERM, -EINVAL or -ENOMEM. */
struct signal_stack signal_stack_describe(const struct signal_stack *stack, uint64_t sp);
int signal_stack_change(struct signal_stack *stack, const struct signal_stack *wanted, uint64_t sp);

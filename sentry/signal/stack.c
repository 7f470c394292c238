#include "sentry/signal/stack.h"

#define SMALLEST_STACK 2048 /* the kernel's MINSIGSTKSZ; glibc's is not a constant */

struct signal_stack signal_stack_describe(const struct signal_stack *stack, uint64_t sp)
{
    struct signal_stack shown = *stack;

    shown.flags &= SIGNAL_STACK_AUTO_DISARM;
    if (stack->size == 0)
        shown.flags |= SS_DISABLE;
    else if (signal_stack_in_use(stack, sp))
        shown.flags |= SS_ONSTACK;
    return shown;
}

int signal_stack_change(struct signal_stack *stack, const struct signal_stack *wanted, uint64_t sp)
{
    uint32_t mode = wanted->flags & ~SIGNAL_STACK_AUTO_DISARM;

    if (signal_stack_in_use(stack, sp))
        return -EPERM;
    if (mode == SS_DISABLE) {
        *stack = (struct signal_stack){ .flags = wanted->flags };
        return 0;
    }
    if (mode != 0 && mode != SS_ONSTACK)
        return -EINVAL;
    if (wanted->size < SMALLEST_STACK)
        return -ENOMEM;
    *stack = (struct signal_stack){ .base = wanted->base, .flags = wanted->flags, .size = wanted->size };
    return 0;
}

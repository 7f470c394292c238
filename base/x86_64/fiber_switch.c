/* Switching stacks. swapcontext would make a syscall each time. */
#include "base/loop_internal.h"

void fiber_first_frame(void);

__asm__(".text\n"
        ".globl fiber_switch_stacks\n"
        ".type fiber_switch_stacks, @function\n"
        "fiber_switch_stacks:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size fiber_switch_stacks, . - fiber_switch_stacks\n"
        ".globl fiber_first_frame\n"
        ".type fiber_first_frame, @function\n"
        "fiber_first_frame:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    mov %r13, %rdi\n"
        "    call *%r12\n"
        "    ud2\n"
        "    .cfi_endproc\n"
        ".size fiber_first_frame, . - fiber_first_frame\n");

void *fiber_prepare_stack(void *top, void (*entry)(void *), void *argument)
{
    enum {
        R15,
        R14,
        R13,
        R12,
        RBX,
        RBP,
        RETURN_ADDRESS,
        WORDS
    };
    uintptr_t *frame = (uintptr_t *)ALIGN_DOWN((uintptr_t)top, 16) - WORDS;

    frame[R15] = frame[R14] = frame[RBX] = frame[RBP] = 0;
    frame[R13] = (uintptr_t)argument;
    frame[R12] = (uintptr_t)entry;
    frame[RETURN_ADDRESS] = (uintptr_t)fiber_first_frame;
    return frame;
}

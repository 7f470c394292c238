/* The code through which the sentry has a guest thread make host calls. It holds no authority: the guest can overwrite
 * it, so the sentry checks every call that it lets through. */
#include "platform/x86_64/stub.h"

    .text
    .globl _start
_start:
    .org _start + STUB_CALL
    mov %rbx, %rax
    syscall
    .org _start + STUB_CALL_RETURN
    int3

    .org _start + STUB_COMPARE_SWAP
    mov %ebx, %eax
    lock cmpxchg %esi, (%rdi)
    int3

    .org _start + STUB_BATCH
1:  cmp %r12, %rbx
    jae 3f
    mov 8(%rbx), %rdi
    mov STUB_STEP_BASE(%rbx), %rcx
    jrcxz 2f
    add (%rcx), %rdi
2:  mov 16(%rbx), %rsi
    mov 24(%rbx), %rdx
    mov 32(%rbx), %r10
    mov 40(%rbx), %r8
    mov 48(%rbx), %r9
    mov (%rbx), %rax
    syscall
    mov %rax, STUB_STEP_RESULT(%rbx)
    add $STUB_STEP_BYTES, %rbx
    cmp $-4096, %rax
    jbe 1b
3:  int3

    .org _start + STUB_BYTES

    .section .note.GNU-stack, "", @progbits

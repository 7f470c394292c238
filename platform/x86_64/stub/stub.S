/* The code through which the sentry has a guest thread make host calls. It holds no authority: the guest can overwrite
 * it, so the sentry checks every call that it lets through. */
#include "platform/x86_64/mailbox.h"
#include "platform/x86_64/stub.h"

    .section .entry, "ax"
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

    .org _start + STUB_NO_MAILBOX
    .long 0

    .org _start + STUB_FAST_ENTRY
    cmpl $MAILBOX_MAGIC, %gs:0
    je 1f
    jmp *%rcx
1:  movl $0, %gs:MAILBOX_STATE
    mov %rax, %gs:MAILBOX_NUMBER
    .set offset, MAILBOX_ARGS
    .irp register, rdi, rsi, rdx, r10, r8, r9, rcx, rsp, rbx, rbp, r12, r13, r14, r15
    mov %\register, %gs:offset
    .set offset, offset + 8
    .endr
    jmp 2f

    .org _start + STUB_FAST_SAVED
2:  mov %rax, %rbx
    mov %gs:MAILBOX_SELF, %rdi
    lea MAILBOX_STACK_TOP(%rdi), %rsp
    call fast_call
    /* An answer goes on after the site's syscall instruction, and anything else goes on at it. */
    movzbl %dl, %ecx
    test %ecx, %ecx
    cmovz %rbx, %rax
    add %ecx, %ecx
    add %gs:MAILBOX_SAVED, %rcx
    .set offset, MAILBOX_ARGS
    .irp register, rdi, rsi, rdx, r10, r8, r9, r11, rsp, rbx
    mov %gs:offset, %\register
    .set offset, offset + 8
    .endr
    jmp *%rcx

    .section .note.GNU-stack, "", @progbits

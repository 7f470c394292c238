/* The code through which the sentry has a guest thread make host calls, and the way into and out of the resident. It
 * holds no authority: the guest can overwrite it, so the sentry checks every call that it lets through. */
#include "platform/x86_64/cell.h"
#include "platform/x86_64/stub.h"

/* Fails the build if the next instruction is not where the sentry takes it to be. */
.macro at offset
    .org _start + \offset, 0x90
.endm

    .section .entry, "ax"
    .globl _start
_start:
    at STUB_CALL
    mov %rbx, %rax
    syscall
    at STUB_CALL_RETURN
    jmp finish

    at STUB_COMPARE_SWAP
    mov %ebx, %eax
    lock cmpxchg %esi, (%rdi)
    jmp finish
    .org _start + STUB_EMPTY_STRING
    .byte 0

    at STUB_BATCH
1:  cmp %r12, %rbx
    jae finish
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
    cmp $STUB_STEP_EDITS, %rax
    je 4f
    syscall
3:  mov %rax, STUB_STEP_RESULT(%rbx)
    add $STUB_STEP_BYTES, %rbx
    cmp $-4096, %rax
    jbe 1b
    jmp finish
4:  xor %eax, %eax
    mov %rsi, %rdx
    mov %rdi, %rsi
    cld
5:  cmp %rdx, %rsi
    jae 3b
    mov (%rsi), %rdi
    mov 8(%rsi), %rcx
    add $16, %rsi
    rep movsb
    jmp 5b

    at STUB_MOVE_FPU
    lea finish(%rip), %r14
    jmp move_fpu

    at STUB_FINISH
finish:
    test %r13, %r13
    jnz 1f
    int3
1:  mov %rax, %rdi
    mov $KNOCK_CALL, %eax
    syscall
    at STUB_FINISH_RETURN
    jmp leave_by_cell

    .org _start + STUB_NO_CELL
    .long 0

    /* Nothing here may change the flags before they are saved. */
    at STUB_ENTRY
    mov %gs:0, %ecx
    lea -CELL_MAGIC(%rcx), %ecx
    jrcxz 1f
    jmp *%r11
1:  movl $CELL_ENTERED, %gs:CELL_STATE
    .set offset, CELL_REGISTERS
    .irp register, rdi, rsi, rdx, r10, r8, r9, rax, rbx, rbp, r12, r13, r14, r15, rcx, r11, rsp, r11
    mov %\register, %gs:offset
    .set offset, offset + 8
    .endr
    jmp 2f
    at STUB_SAVED
2:  mov %gs:CELL_SELF, %rbx
    lea CELL_BYTES(%rbx), %rsp
    pushfq
    popq %gs:CELL_FLAGS
    at STUB_FLAGS_SAVED
    cld
    mov %rbx, %rdi
    call resident_serve
    test %al, %al
    jz leave_by_cell
    jmp 3f
    at (STUB_KNOCK_RETURN-7)
3:  mov $KNOCK_CALL, %eax
    syscall

    at STUB_KNOCK_RETURN
leave_by_cell:
    mov %gs:CELL_SELF, %rbx
    cmpq $0, CELL_FPU_LOAD(%rbx)
    jne move_fpu_and_leave

    lea CELL_BYTES(%rbx), %rsp
    mov CELL_RIP(%rbx), %rax
    cmpl $CELL_ANSWERED, CELL_STATE(%rbx)
    pushq CELL_FLAGS(%rbx)
    je 5f
    popfq
    mov CELL_REGISTERS + 6 * 8(%rbx), %rax
    mov CELL_REGISTERS + 13 * 8(%rbx), %rcx
    mov CELL_REGISTERS + 14 * 8(%rbx), %r11
    .macro load_the_rest
    .set offset, CELL_REGISTERS
    .irp register, rdi, rsi, rdx, r10, r8, r9
    mov offset(%rbx), %\register
    .set offset, offset + 8
    .endr
    .set offset, CELL_REGISTERS + 8 * 8
    .irp register, rbp, r12, r13, r14, r15
    mov offset(%rbx), %\register
    .set offset, offset + 8
    .endr
    mov CELL_REGISTERS + 15 * 8(%rbx), %rsp
    mov CELL_REGISTERS + 7 * 8(%rbx), %rbx
    .endm
    load_the_rest
    jmp *%gs:CELL_RIP
    /* As the syscall instruction leaves them. */
5:  mov (%rsp), %r11
    popfq
    lea 2(%rax), %rcx
    mov CELL_RESULT(%rbx), %rax
    load_the_rest
    jmp *%rcx

    /* host_call_once(number, args) */
    at (STUB_ONCE_RETURN-32)
    .globl host_call_once
    .hidden host_call_once
host_call_once:
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
    at (STUB_ONCE_RETURN-2)
    syscall
    mov %rax, %gs:CELL_RESULT
    movl $CELL_ANSWERED, %gs:CELL_STATE
    at STUB_ONCE_END
    ret

    move_fpu_and_leave:
    lea leave_by_cell(%rip), %r14
move_fpu: /* and go on at r14 */
    mov %gs:CELL_SELF, %rbx
    xor %edx, %edx
    mov CELL_FPU_SAVE(%rbx), %rcx
    jrcxz 1f
    mov CELL_FPU_SAVE + 8(%rbx), %eax
    xsave64 (%rcx)
    orb $3, 512(%rcx) /* so that a handler's edits to the x87 and SSE registers count */
    mov %rdx, CELL_FPU_SAVE(%rbx)
1:  mov CELL_FPU_LOAD(%rbx), %rcx
    jrcxz 2f
    mov CELL_FPU_LOAD + 8(%rbx), %eax
    xrstor64 (%rcx)
    mov %rdx, CELL_FPU_LOAD(%rbx)
2:  jmp *%r14

    at STUB_FRESH_FPU /* XRSTOR may touch as much as a whole state would take, so the other code comes after this */
    .fill 24, 1, 0
    .long 0x1f80
    .fill 548, 1, 0

    /* Clang copies a large structure by calling this. */
    .text
    .globl memcpy
    .hidden memcpy
memcpy:
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret

    .section .note.GNU-stack, "", @progbits

/* Redirecting a syscall site to the stub, and taking a thread back out.
 *
 * Only the instruction that loads the call's number is replaced. The syscall instruction stays where it was, for the
 * threads that are in it and for every call that takes the slow way. */
#include <string.h>
#include <sys/ptrace.h>

#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

enum {
    OP_MOVE_TO_EAX = 0xb8,
    OP_REX_B = 0x41,
    OP_BREAKPOINT = 0xcc,
    OP_JUMP = 0xe9,
    OP_SHORT_JUMP = 0xeb,
    JUMP_BYTES = 5,
    SHORT_JUMP_BYTES = 2,
};

struct __attribute__((packed)) trampoline {
    uint8_t load_site[3]; /* lea site(%rip), %rcx */
    int32_t site;
    uint8_t load_number; /* mov $number, %eax */
    int32_t number;
    uint8_t jump;
    int32_t entry;
};

/* The code round a syscall instruction. */
struct __attribute__((packed)) surroundings {
    uint8_t earlier, opcode;
    int32_t operand;
    uint8_t syscall[2], check[7], error_offset, finish, padding[5];
};

/* Where the jump to the trampoline goes: over `mov $number, %eax`. Number 0 is loaded by a two-byte xor, so there it
 * goes over the padding after the `ret` that follows, and a short jump leads to it. 0 if neither fits. */
static uint64_t place_for_jump(struct platform_thread *thread, uint64_t site, long number)
{
    struct surroundings code;

    if (guest_get(thread, &code, site - offsetof(struct surroundings, syscall), sizeof code) < 0 ||
        memcmp(code.syscall, "\x0f\x05", 2) != 0)
        return 0;
    if (code.opcode == OP_MOVE_TO_EAX && code.operand == number && code.earlier != OP_REX_B)
        return site - JUMP_BYTES;
    bool clears_eax = number == 0 && (uint32_t)code.operand >> 16 == 0xc031;
    bool returns = !memcmp(code.check, "\x48\x3d\x00\xf0\xff\xff\x77", sizeof code.check) && code.finish == 0xc3;
    bool is_padding =
        !memcmp(code.padding, "\x66\x0f\x1f\x44\x00", 5) || !memcmp(code.padding, "\x0f\x1f\x44\x00\x00", 5);
    uint64_t padding = site + offsetof(struct surroundings, padding) - offsetof(struct surroundings, syscall);
    return clears_eax && returns && is_padding ? padding : 0;
}

static uint64_t trampoline_address(const struct space *space, unsigned index)
{
    return space->stub + STUB_TRAMPOLINES + (uint64_t)index * STUB_TRAMPOLINE_BYTES;
}

bool site_is_patchable(struct platform_thread *thread, uint64_t site, long number)
{
    const struct space *space = thread->process->space;
    int64_t distance = (int64_t)(site - space->stub);

    return space->fast.patches.trampolines < STUB_TRAMPOLINE_COUNT && distance > INT32_MIN / 2 &&
           distance < INT32_MAX / 2 && place_for_jump(thread, site, number);
}

static bool poke(struct platform_thread *thread, uint64_t address, uint64_t word)
{
    return host_ptrace(PTRACE_POKEDATA, thread, address, word) == 0;
}

/* A sibling may be running the instruction, so a breakpoint stands in its first byte while the rest changes. */
static bool replace_instruction(struct platform_thread *thread, uint64_t address, uint8_t opcode, int32_t operand,
                                size_t size)
{
    uint64_t old, mask = (1UL << (8 * size)) - 1;

    if (guest_get(thread, &old, address, sizeof old) < 0)
        return false;
    uint64_t new = (old & ~mask) | (((uint64_t)(uint32_t)operand << 8 | opcode) & mask);
    bool alone = thread->process->unexited == 1 && thread->process->space->references == 1;
    return (alone || (poke(thread, address, (old & ~0xffUL) | OP_BREAKPOINT) &&
                      poke(thread, address, (new & ~0xffUL) | OP_BREAKPOINT))) &&
           poke(thread, address, new);
}

void site_patch(struct platform_thread *thread, uint64_t site, long number)
{
    struct space *space = thread->process->space;
    uint64_t jump = place_for_jump(thread, site, number);
    uint64_t words[STUB_TRAMPOLINE_BYTES / sizeof(uint64_t)] = { 0 };

    if (!jump || space->fast.patches.trampolines == STUB_TRAMPOLINE_COUNT)
        return;
    uint64_t address = trampoline_address(space, space->fast.patches.trampolines++);
    struct trampoline trampoline = {
        .load_site = { 0x48, 0x8d, 0x0d },
        .site = (int32_t)(site - (address + offsetof(struct trampoline, load_number))),
        .load_number = OP_MOVE_TO_EAX,
        .number = (int32_t)number,
        .jump = OP_JUMP,
        .entry = (int32_t)(space->stub + STUB_FAST_ENTRY - (address + sizeof trampoline)),
    };
    memcpy(words, &trampoline, sizeof trampoline);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!poke(thread, address + i * sizeof *words, words[i]))
            return;
    }
    if (replace_instruction(thread, jump, OP_JUMP, (int32_t)(address - (jump + JUMP_BYTES)), JUMP_BYTES) && jump > site)
        replace_instruction(thread, site - SHORT_JUMP_BYTES, OP_SHORT_JUMP, (int32_t)(jump - site), SHORT_JUMP_BYTES);
}

bool site_use_mailbox(const struct space *space, struct user_regs_struct *regs, uint64_t address)
{
    bool in_mailboxes = space->fast.mailboxes &&
                        regs->gs_base - space->fast.mailboxes_in_guest < (uint64_t)MAILBOXES_PER_SPACE * MAILBOX_BYTES;

    if (regs->gs || (regs->gs_base && regs->gs_base != space->stub + STUB_NO_MAILBOX && !in_mailboxes))
        return false;
    regs->gs_base = address;
    return true;
}

/* Whether the thread ran into the breakpoint of replace_instruction, which has gone by now. */
static bool met_breakpoint(struct platform_thread *thread, const struct platform_trap *trap)
{
    const struct patches *patches = &thread->process->space->fast.patches;
    uint64_t address = thread->regs.rip - 1;
    uint8_t opcode;

    return trap->kind == TRAP_FAULT && trap->info.si_signo == SIGTRAP && trap->info.si_code == SI_KERNEL &&
           address >= patches->libc_start && address < patches->libc_end &&
           guest_get(thread, &opcode, address, 1) == 0 && (opcode == OP_JUMP || opcode == OP_SHORT_JUMP);
}

bool site_unwind(struct platform_thread *thread, const struct platform_trap *trap)
{
    const struct space *space = thread->process->space;
    struct user_regs_struct *regs = &thread->regs;
    uint64_t offset = regs->rip - space->stub;
    struct trampoline trampoline;

    if (met_breakpoint(thread, trap)) {
        regs->rip--;
    } else if (offset >= STUB_FAST_ENTRY && offset < STUB_FAST_SAVED) {
        /* A thread that is older than the first patch faults here, once. */
        if (!regs->gs_base)
            site_use_mailbox(space, regs, space->stub + STUB_NO_MAILBOX);
        regs->rip = regs->rcx;
    } else if (offset >= STUB_TRAMPOLINES && offset < STUB_BYTES) {
        uint64_t address = trampoline_address(space, (offset - STUB_TRAMPOLINES) / STUB_TRAMPOLINE_BYTES);
        if (guest_get(thread, &trampoline, address, sizeof trampoline) < 0)
            return false;
        regs->rip = address + offsetof(struct trampoline, load_number) + trampoline.site;
        regs->rax = trampoline.number;
    } else {
        return false;
    }
    return true;
}

bool site_registers_are_saved(const struct platform_thread *thread)
{
    uint64_t offset = thread->regs.rip - thread->process->space->stub;
    return offset >= STUB_FAST_SAVED && offset < STUB_TRAMPOLINES;
}

void site_restore(struct platform_thread *thread)
{
    struct user_regs_struct *regs = &thread->regs;
    struct mailbox *mailbox = thread->fast.mailbox;
    struct saved_registers saved = mailbox->saved;

    mailbox->state = MAILBOX_IDLE;
    regs_set_call(regs, -1);
    regs_set_args(regs, mailbox->args);
    regs->rax = mailbox->number;
    regs->rip = saved.site;
    regs->rsp = saved.rsp;
    regs->rbx = saved.rbx;
    regs->rbp = saved.rbp;
    regs->r12 = saved.r12;
    regs->r13 = saved.r13;
    regs->r14 = saved.r14;
    regs->r15 = saved.r15;
}

/* Redirecting a syscall site to the stub, and taking a thread back out.
 *
 * Only a load just before the syscall instruction is replaced. The syscall itself stays where it was, for the
 * threads that are in it and for every call that takes the slow way. */
#include <string.h>
#include <sys/ptrace.h>

#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

enum {
    OP_MOVE_TO_EAX = 0xb8,
    OP_MOVE_TO_EDI = 0xbf,
    OP_REX_B = 0x41,
    OP_RETURN = 0xc3,
    OP_BREAKPOINT = 0xcc,
    OP_JUMP = 0xe9,
    OP_SHORT_JUMP = 0xeb,
    JUMP_BYTES = 5,
    SHORT_JUMP_BYTES = 2,
    SHORT_JUMP_REACH = 127,
    LONGEST_PADDING = 11,
};

#define SYSCALL_CODE "\x0f\x05"
#define CLEAR_EAX "\x31\xc0"
/* mov OFFSET(%rsp), %r9 ends glibc's syscall(). With %rax, it ends the one site of its newer cancellable calls. */
#define LOAD_R9_FROM_STACK "\x4c\x8b\x4c\x24"
#define LOAD_RAX_FROM_STACK "\x48\x8b\x44\x24"
/* In a threaded program, recvfrom ends in such a load of %rsi, and sendto and epoll_pwait in a shorter one of %edi. */
#define LOAD_RSI_FROM_STACK "\x48\x8b\x74\x24"
#define LOAD_EDI_FROM_STACK "\x8b\x7c\x24"
#define STACK_LOAD_BYTES 4
#define SHORT_LOAD_BYTES 4
#define SHORT_NO_OP "\x0f\x1f\x40"
/* mov $AT_FDCWD, %edi ends the open of opendir. */
#define LOAD_AT_FDCWD "\xbf\x9c\xff\xff\xff"

struct __attribute__((packed)) trampoline {
    uint8_t load[JUMP_BYTES], next_load[SHORT_LOAD_BYTES];
    uint8_t load_site[3]; /* lea site(%rip), %rcx */
    int32_t site;
    uint8_t jump;
    int32_t entry;
};

_Static_assert(sizeof(struct trampoline) <= STUB_TRAMPOLINE_BYTES, "the stub has so much room for each");

/* The code round a syscall instruction, as far as a short jump that ends at it can reach. */
struct surroundings {
    uint8_t before[1 + JUMP_BYTES + SHORT_LOAD_BYTES];
    uint8_t after[SHORT_JUMP_REACH + LONGEST_PADDING];
};

/* The no-ops with which an assembler aligns code, those that are long enough to hold a jump. */
static const struct padding {
    size_t size;
    char code[LONGEST_PADDING];
} paddings[] = {
    { 5, "\x0f\x1f\x44" },
    { 6, "\x66\x0f\x1f\x44" },
    { 7, "\x0f\x1f\x80" },
    { 8, "\x0f\x1f\x84" },
    { 9, "\x66\x0f\x1f\x84" },
    { 10, "\x66\x2e\x0f\x1f\x84" },
    { 11, "\x66\x66\x2e\x0f\x1f\x84" },
};

/* A byte that looks like a return may be the end of another instruction, so only two whole endings count: that of a
 * syscall's wrapper, `cmp $-4096, %rax; ja ...; ret`, and `add $..., %rsp; ret`. */
static bool follows_return(const uint8_t *code)
{
    return code[-1] == OP_RETURN && (!memcmp(code - 5, "\xff\xff\x77", 3) || !memcmp(code - 5, "\x48\x83\xc4", 3));
}

/* Padding that nothing runs. */
static bool is_dead_padding(const uint8_t *code)
{
    for (size_t i = 0; follows_return(code) && i < ARRAY_SIZE(paddings); i++) {
        if (!memcmp(code, paddings[i].code, paddings[i].size))
            return true;
    }
    return false;
}

static bool starts_with(const uint8_t *code, const char *start)
{
    return !memcmp(code, start, strlen(start));
}

/* The register that a five-byte load from the stack fills, or NULL for any other instruction. */
static void *stack_load_target(struct user_regs_struct *regs, const uint8_t *load)
{
    if (starts_with(load, LOAD_R9_FROM_STACK))
        return &regs->r9;
    if (starts_with(load, LOAD_RSI_FROM_STACK))
        return &regs->rsi;
    return starts_with(load, LOAD_RAX_FROM_STACK) ? &regs->rax : NULL;
}

/* Fills in how to redirect the site, if the code before it is a known form. */
static bool plan_patch(struct platform_thread *thread, uint64_t site, long number, struct patch *patch)
{
    struct surroundings code = { 0 };
    const uint8_t *load = code.before + sizeof code.before - JUMP_BYTES;
    int32_t operand = (int32_t)number;

    if (guest_get(thread, &code, site - sizeof code.before, sizeof code) < 0 ||
        memcmp(code.after, SYSCALL_CODE, SYSCALL_INSTRUCTION_BYTES) != 0)
        return false;
    *patch = (struct patch){ site, site - JUMP_BYTES, { OP_MOVE_TO_EAX }, SHORT_NO_OP };
    memcpy(patch->load + 1, &operand, sizeof operand);
    if (starts_with(load + 1, LOAD_EDI_FROM_STACK)) {
        memcpy(patch->next_load, load + 1, SHORT_LOAD_BYTES);
        patch->jump -= SHORT_LOAD_BYTES;
        load -= SHORT_LOAD_BYTES;
    }
    if (!memcmp(load, patch->load, JUMP_BYTES) || !memcmp(load, LOAD_AT_FDCWD, JUMP_BYTES)) {
        memcpy(patch->load, load, JUMP_BYTES);
        return load[-1] != OP_REX_B;
    }
    if (stack_load_target(&thread->regs, load)) {
        memcpy(patch->load, load, JUMP_BYTES);
        return true;
    }
    /* Number 0 is loaded by a two-byte xor. A short jump takes its place, and leads to a long one in some padding. */
    if (number != 0 || patch->jump != site - JUMP_BYTES ||
        !starts_with(load + JUMP_BYTES - SHORT_JUMP_BYTES, CLEAR_EAX))
        return false;
    for (size_t distance = JUMP_BYTES; distance <= SHORT_JUMP_REACH; distance++) {
        patch->jump = site + distance;
        if (is_dead_padding(code.after + distance))
            return true;
    }
    return false;
}

static uint64_t trampoline_address(const struct space *space, unsigned index)
{
    return space->stub + STUB_TRAMPOLINES + (uint64_t)index * STUB_TRAMPOLINE_BYTES;
}

bool site_is_patchable(struct platform_thread *thread, uint64_t site, long number)
{
    const struct space *space = thread->process->space;
    int64_t distance = (int64_t)(site - space->stub);
    struct patch patch;

    return space->fast.patches.count < STUB_TRAMPOLINE_COUNT && distance > INT32_MIN / 2 && distance < INT32_MAX / 2 &&
           plan_patch(thread, site, number, &patch);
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
    struct patches *patches = &space->fast.patches;
    uint64_t words[STUB_TRAMPOLINE_BYTES / sizeof(uint64_t)] = { 0 };
    uint64_t address = trampoline_address(space, patches->count);
    struct trampoline trampoline = {
        .load_site = { 0x48, 0x8d, 0x0d },
        .site = (int32_t)(site - (address + offsetof(struct trampoline, jump))),
        .jump = OP_JUMP,
        .entry = (int32_t)(space->stub + STUB_FAST_ENTRY - (address + sizeof trampoline)),
    };

    if (patches->count == STUB_TRAMPOLINE_COUNT || !plan_patch(thread, site, number, &patches->made[patches->count]))
        return;
    const struct patch *patch = &patches->made[patches->count++];
    uint64_t jump = patch->jump;
    memcpy(trampoline.load, patch->load, sizeof trampoline.load);
    memcpy(trampoline.next_load, patch->next_load, sizeof trampoline.next_load);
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

/* The patch whose trampoline the thread is in, or whose jump in the padding it is at. */
static const struct patch *patch_under_way(const struct space *space, uint64_t instruction)
{
    for (unsigned i = 0; i < space->fast.patches.count; i++) {
        const struct patch *patch = &space->fast.patches.made[i];
        if (instruction - trampoline_address(space, i) < STUB_TRAMPOLINE_BYTES ||
            (instruction == patch->jump && patch->jump > patch->site))
            return patch;
    }
    return NULL;
}

/* Does what the patch stands in for. Returns false if that faults. */
static bool run_loads(struct platform_thread *thread, const struct patch *patch)
{
    struct user_regs_struct *regs = &thread->regs;
    uint32_t operand;

    if (starts_with(patch->next_load, LOAD_EDI_FROM_STACK)) {
        if (guest_get(thread, &operand, regs->rsp + (int8_t)patch->next_load[SHORT_LOAD_BYTES - 1], sizeof operand) < 0)
            return false;
        regs->rdi = operand;
    }
    if (patch->load[0] == OP_MOVE_TO_EAX || patch->load[0] == OP_MOVE_TO_EDI) {
        memcpy(&operand, patch->load + 1, sizeof operand);
        *(patch->load[0] == OP_MOVE_TO_EAX ? &regs->rax : &regs->rdi) = operand;
        return true;
    }
    void *target = stack_load_target(regs, patch->load);
    return guest_get(thread, target, regs->rsp + (int8_t)patch->load[STACK_LOAD_BYTES], sizeof regs->rax) == 0;
}

bool site_unwind(struct platform_thread *thread, const struct platform_trap *trap)
{
    const struct space *space = thread->process->space;
    struct user_regs_struct *regs = &thread->regs;
    uint64_t offset = regs->rip - space->stub;

    if (met_breakpoint(thread, trap)) {
        regs->rip--;
        return true;
    }
    if (offset >= STUB_FAST_ENTRY && offset < STUB_FAST_SAVED) {
        /* A thread that is older than the first patch faults here, once. */
        if (!regs->gs_base)
            site_use_mailbox(space, regs, space->stub + STUB_NO_MAILBOX);
        regs->rip = regs->rcx;
        return true;
    }
    const struct patch *patch = patch_under_way(space, regs->rip);
    if (!patch)
        return false;
    bool loaded = run_loads(thread, patch);
    regs->rip = loaded ? patch->site : patch->jump;
    return loaded;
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

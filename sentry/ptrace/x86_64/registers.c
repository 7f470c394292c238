#include "sentry/ptrace/x86_64/registers.h"

#include <elf.h>
#include <string.h>

#include "base/memory.h"
#include "sentry/task/task.h"

#define USER_PRIVILEGE 3
#define SETTABLE_FLAGS 0x54dd5UL /* the arithmetic ones, trap, direction, nesting, resume and alignment checking */
#define FEATURES_LEGACY 0x3      /* x87 and SSE, in the word that follows the legacy part of an XSAVE area */

#define REGISTER(name) offsetof(struct user_regs_struct, name)
#define DEBUG_REGISTERS offsetof(struct user, u_debugreg)

/* A tracer may write only what the tracee could have loaded itself. */
static int check_register(const struct user_regs_struct *regs, size_t offset, uint64_t *value)
{
    switch (offset) {
    case REGISTER(cs):
    case REGISTER(ss):
        *value &= UINT16_MAX;
        return (*value & USER_PRIVILEGE) == USER_PRIVILEGE ? 0 : -EIO;
    case REGISTER(ds):
    case REGISTER(es):
    case REGISTER(fs):
    case REGISTER(gs):
        *value &= UINT16_MAX;
        return *value == 0 || (*value & USER_PRIVILEGE) == USER_PRIVILEGE ? 0 : -EIO;
    case REGISTER(fs_base):
    case REGISTER(gs_base):
        return *value < GUEST_ADDRESS_LIMIT ? 0 : -EIO;
    case REGISTER(eflags):
        *value = (regs->eflags & ~SETTABLE_FLAGS) | (*value & SETTABLE_FLAGS);
        return 0;
    default:
        return 0;
    }
}

/* Returns the number of the debug register at `offset`, or a negative number. */
static int debug_register_at(uint64_t offset)
{
    return offset >= DEBUG_REGISTERS ? (int)((offset - DEBUG_REGISTERS) / sizeof(uint64_t)) : -1;
}

int registers_peek(struct task *tracee, uint64_t offset, uint64_t *word)
{
    if (offset % sizeof(*word) || offset >= sizeof(struct user))
        return -EIO;
    *word = 0;
    if (offset < REGISTERS_GENERAL_BYTES)
        memcpy(word, (char *)platform_regs(tracee->thread) + offset, sizeof(*word));
    int index = debug_register_at(offset);
    return index < 0 ? 0 : platform_get_debug_register(tracee->thread, index, word);
}

int registers_poke(struct task *tracee, uint64_t offset, uint64_t word)
{
    if (offset % sizeof(word) || offset >= sizeof(struct user))
        return -EIO;
    if (offset >= REGISTERS_GENERAL_BYTES) {
        int index = debug_register_at(offset);
        return index < 0 ? -EIO : platform_set_debug_register(tracee->thread, index, word);
    }
    struct user_regs_struct *regs = platform_regs(tracee->thread);
    int error = check_register(regs, offset, &word);
    if (!error)
        memcpy((char *)regs + offset, &word, sizeof(word));
    return error;
}

/* How much of the set a request for `size` bytes moves. */
static long transfer_size(struct task *tracee, uint64_t set, uint64_t size)
{
    if (size % sizeof(uint64_t))
        return -EINVAL;
    switch (set) {
    case NT_PRSTATUS:
        return MIN(size, REGISTERS_GENERAL_BYTES);
    case NT_PRFPREG:
        return MIN(size, REGISTERS_FLOATING_BYTES);
    case NT_X86_XSTATE:
        return MIN(size, platform_xsave_size(tracee->thread));
    default:
        return -EINVAL;
    }
}

static int read_xsave(struct task *tracee, char **area)
{
    *area = mem_alloc(platform_xsave_size(tracee->thread));
    return *area ? platform_get_xsave(tracee->thread, *area) : -ENOMEM;
}

long registers_get_set(struct task *tracer, struct task *tracee, uint64_t set, guest_addr to, uint64_t size)
{
    AUTO_FREE char *area = NULL;
    long length = transfer_size(tracee, set, size);

    if (length < 0)
        return length;
    int error = set == NT_PRSTATUS ? 0 : read_xsave(tracee, &area);
    if (!error)
        error = copy_to_guest(tracer, to, area ? (void *)area : platform_regs(tracee->thread), length);
    return error ? error : length;
}

static int put_general(struct task *tracer, struct task *tracee, guest_addr from, size_t length)
{
    uint64_t words[REGISTERS_GENERAL_BYTES / sizeof(uint64_t)];
    int error = copy_from_guest(tracer, words, from, length);

    for (size_t offset = 0; !error && offset < length; offset += sizeof(uint64_t))
        error = registers_poke(tracee, offset, words[offset / sizeof(uint64_t)]);
    return error;
}

static int put_vector(struct task *tracer, struct task *tracee, uint64_t set, guest_addr from, size_t length)
{
    AUTO_FREE char *area = NULL;

    if (set == NT_PRFPREG && length != REGISTERS_FLOATING_BYTES)
        return -EINVAL;
    if (set == NT_X86_XSTATE && length != platform_xsave_size(tracee->thread))
        return -EFAULT;
    int error = read_xsave(tracee, &area);
    if (!error)
        error = copy_from_guest(tracer, area, from, length);
    if (error)
        return error;
    if (set == NT_PRFPREG)
        area[REGISTERS_FLOATING_BYTES] |= FEATURES_LEGACY;
    return platform_set_xsave(tracee->thread, area);
}

long registers_put_set(struct task *tracer, struct task *tracee, uint64_t set, guest_addr from, uint64_t size)
{
    long length = transfer_size(tracee, set, size);

    if (length < 0)
        return length;
    int error =
        set == NT_PRSTATUS ? put_general(tracer, tracee, from, length) : put_vector(tracer, tracee, set, from, length);
    return error ? error : length;
}

void registers_get_call(struct task *task, long *number, uint64_t args[6])
{
    const struct user_regs_struct *regs = platform_regs(task->thread);
    const uint64_t values[] = { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 };

    *number = (int)regs->orig_rax;
    memcpy(args, values, sizeof(values));
}

uint64_t registers_instruction(struct task *task)
{
    return platform_regs(task->thread)->rip;
}

bool registers_at_syscall(struct task *task)
{
    static const uint8_t syscall_instruction[SYSCALL_INSTRUCTION_BYTES] = { 0x0f, 0x05 };
    const struct user_regs_struct *regs = platform_regs(task->thread);
    long error = -(long)regs->rax;
    uint8_t next[SYSCALL_INSTRUCTION_BYTES];

    if ((long)regs->orig_rax >= 0 &&
        ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK))
        return true;
    return copy_from_guest(task, next, GUEST_ADDR(regs->rip), sizeof(next)) == 0 &&
           memcmp(next, syscall_instruction, sizeof(next)) == 0;
}

bool registers_finish_exec(struct task *task, long number)
{
    struct user_regs_struct *regs = platform_regs(task->thread);

    if (regs->rax != 0)
        return false;
    regs->orig_rax = number;
    return true;
}

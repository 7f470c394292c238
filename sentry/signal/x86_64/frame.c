#include "sentry/signal/x86_64/frame.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/signal/internal.h"
#include "sentry/signal/stack.h"
#include "sentry/signal/x86_64/fpu.h"

#define RED_ZONE_BYTES 128
#define USER_CODE_SEGMENT 0x33
#define USER_STACK_SEGMENT 0x2b
#define USER_PRIVILEGE 3
#define CONTEXT_FLAGS 0x7 /* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */

#define FLAG_TRAP 0x100UL
#define FLAG_DIRECTION 0x400UL
#define FLAG_RESUME 0x10000UL
#define RESTORABLE_FLAGS 0x50dd5UL /* those three, alignment checking and the arithmetic ones */

#define SAVED_REGISTERS(X) \
    X(r8) X(r9) X(r10) X(r11) X(r12) X(r13) X(r14) X(r15) X(rdi) X(rsi) X(rbp) X(rbx) X(rdx) X(rax) X(rcx) X(rsp) X(rip)

struct machine_context {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, eflags;
    uint16_t cs, gs, fs, ss;
    uint64_t error, trap, old_mask, fault_address;
    uint64_t fpu; /* an address, or 0 */
    uint64_t reserved[8];
};

struct user_context {
    uint64_t flags, link;
    struct signal_stack stack;
    struct machine_context machine;
    signal_set mask;
};

/* The XSAVE area follows at its own alignment, which leaves the frame aligned as if the handler had been called. */
struct frame {
    uint64_t return_address;
    struct user_context context;
    siginfo_t info;
    uint64_t padding[2];
};
_Static_assert(sizeof(struct frame) % 16 == 8, "a function expects its return address at 8 modulo 16");

long frame_result(struct task *task)
{
    return (long)platform_general_regs(task->thread)->rax;
}

uint64_t frame_stack_pointer(struct task *task)
{
    return platform_general_regs(task->thread)->rsp;
}

/* A handler is about to run, so a call that was interrupted either fails now or is made again afterwards. */
static void settle_interrupted_call(struct user_regs_struct *regs, const struct signal_action *action)
{
    long error = -(long)regs->rax;

    if ((long)regs->orig_rax < 0)
        return;
    if (error == ERESTARTNOINTR || (error == ERESTARTSYS && (action->flags & SA_RESTART))) {
        regs->rax = regs->orig_rax;
        regs->rip -= SYSCALL_INSTRUCTION_BYTES;
    } else if (error == ERESTARTSYS || error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK) {
        regs->rax = -EINTR;
    }
    regs->orig_rax = -1;
}

/* Returns the frame's address, or 0 if it would run off the alternate stack. */
static uint64_t place_frame(const struct signal_stack *stack, const struct signal_action *action, uint64_t sp,
                            size_t fpu_length)
{
    bool nested = signal_stack_in_use(stack, sp);
    bool entering = (action->flags & SA_ONSTACK) && stack->size && !signal_stack_in_use(stack, sp - RED_ZONE_BYTES);
    uint64_t top = entering ? stack->base + stack->size : sp - RED_ZONE_BYTES;
    uint64_t address = ALIGN_DOWN(top - fpu_length, FPU_ALIGNMENT) - sizeof(struct frame);

    return (nested || entering) && !signal_stack_contains(stack, address) ? 0 : address;
}

static void save_context(struct user_context *context, const struct task *task, const struct user_regs_struct *regs,
                         signal_set mask)
{
    struct machine_context *machine = &context->machine;

#define SAVE(name) machine->name = regs->name;
    SAVED_REGISTERS(SAVE)
    machine->eflags = regs->eflags;
    machine->cs = regs->cs;
    machine->ss = regs->ss;
    machine->error = task->signals.last_fault.error;
    machine->trap = task->signals.last_fault.trap;
    machine->fault_address = task->signals.last_fault.address;
    machine->old_mask = mask;
    context->flags = CONTEXT_FLAGS;
    context->stack = task->signals.stack;
    context->mask = mask;
}

static void enter_handler(struct user_regs_struct *regs, uint64_t handler, int signo, uint64_t frame)
{
    regs->rip = handler;
    regs->rsp = frame;
    regs->rdi = signo;
    regs->rsi = frame + offsetof(struct frame, info);
    regs->rdx = frame + offsetof(struct frame, context);
    regs->rax = 0;
    regs->cs = USER_CODE_SEGMENT;
    regs->ss = USER_STACK_SEGMENT;
    regs->eflags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
}

/* Fills in the frame's floating-point state, or leaves room for the thread to. Returns its length. */
static long describe_fpu(struct task *task, void *fpu, bool is_pushed)
{
    size_t size = platform_xsave_size(task->thread);
    int error = is_pushed ? 0 : platform_get_xsave(task->thread, fpu);

    if (is_pushed)
        fpu_blank(fpu, size, platform_xsave_features(task->thread));
    return error ?: (long)fpu_to_frame(fpu, size);
}

int frame_push(struct task *task, const struct signal_action *action, const siginfo_t *info, signal_set mask)
{
    /* After a sigreturn, the thread has yet to load its state from where this frame will lie. */
    int error = platform_settle_fpu(task->thread);

    if (error)
        return error;
    bool is_pushed = platform_moves_own_fpu(task->thread);
    struct user_regs_struct *regs = platform_general_regs(task->thread);
    settle_interrupted_call(regs, action);
    if (!(action->flags & SA_HAS_RESTORER))
        return -EFAULT;
    AUTO_FREE struct frame *frame =
        mem_alloc_raw(sizeof(*frame) + platform_xsave_size(task->thread) + FPU_TRAILER_BYTES);
    if (!frame)
        return -ENOMEM;
    void *fpu = frame + 1;
    long fpu_length = describe_fpu(task, fpu, is_pushed);
    if (fpu_length < 0)
        return (int)fpu_length;
    uint64_t address = place_frame(&task->signals.stack, action, regs->rsp, fpu_length);
    if (!address)
        return -EFAULT;

    *frame = (struct frame){ .return_address = action->restorer, .info = *info };
    save_context(&frame->context, task, regs, mask);
    frame->context.machine.fpu = address + sizeof(*frame);
    error = copy_to_guest(task, GUEST_ADDR(address), frame, sizeof(*frame) + fpu_length);
    if (error)
        return error;
    enter_handler(regs, action->handler, info->si_signo, address);
    if (is_pushed)
        return platform_push_fpu(task->thread, GUEST_ADDR(frame->context.machine.fpu), fpu_frame_features(fpu));
    fpu_reset(fpu);
    return platform_set_xsave(task->thread, fpu);
}

static int read_fpu(struct task *task, char *fpu, size_t size, guest_addr from)
{
    int error = copy_from_guest(task, fpu, from, FPU_LEGACY_BYTES);

    if (error)
        return error;
    size_t length = fpu_frame_length(fpu, size);
    if (length > FPU_LEGACY_BYTES)
        error =
            copy_from_guest(task, fpu + FPU_LEGACY_BYTES, guest_add(from, FPU_LEGACY_BYTES), length - FPU_LEGACY_BYTES);
    fpu_from_frame(fpu, length);
    return error;
}

/* Whether the state is still laid out as frame_push() left it. The processor checks the rest. */
static bool is_as_pushed(struct task *task, guest_addr from, uint64_t *features)
{
    char fpu[FPU_LEGACY_BYTES];

    *features = fpu_user_features(platform_xsave_features(task->thread));
    return from.value % FPU_ALIGNMENT == 0 && copy_from_guest(task, fpu, from, sizeof fpu) == 0 &&
           fpu_frame_length(fpu, platform_xsave_size(task->thread)) > sizeof fpu &&
           fpu_frame_features(fpu) == *features;
}

static int restore_fpu(struct task *task, guest_addr from)
{
    size_t size = platform_xsave_size(task->thread);
    uint64_t features;

    if (platform_moves_own_fpu(task->thread) && is_as_pushed(task, from, &features))
        return platform_pop_fpu(task->thread, from, features);

    AUTO_FREE char *fpu = mem_alloc(size + FPU_TRAILER_BYTES);

    if (!fpu)
        return -ENOMEM;
    if (!from.value)
        fpu_reset(fpu);
    int error = from.value ? read_fpu(task, fpu, size, from) : 0;
    return error ? error : platform_set_xsave(task->thread, fpu);
}

int frame_pop(struct task *task, signal_set *mask)
{
    struct user_regs_struct *regs = platform_general_regs(task->thread);
    struct user_context context;
    const struct machine_context *machine = &context.machine;

    /* The handler's `ret` has taken the return address. */
    int error = copy_from_guest(task, &context, GUEST_ADDR(regs->rsp), sizeof(context));
    if (!error)
        error = restore_fpu(task, GUEST_ADDR(machine->fpu));
    if (error)
        return error;
    /* As in Linux, a stack that cannot be changed now is left as it is. */
    signal_stack_change(&task->signals.stack, &context.stack, regs->rsp);

#define RESTORE(name) regs->name = machine->name;
    SAVED_REGISTERS(RESTORE)
    regs->eflags = (regs->eflags & ~RESTORABLE_FLAGS) | (machine->eflags & RESTORABLE_FLAGS);
    regs->cs = machine->cs | USER_PRIVILEGE;
    regs->ss = machine->ss ? machine->ss | USER_PRIVILEGE : USER_STACK_SEGMENT;
    regs->orig_rax = -1; /* whatever rax now holds, it is no restart code */
    *mask = context.mask;
    return 0;
}

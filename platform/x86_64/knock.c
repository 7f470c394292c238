/* A thread's registers while it is in the resident. They are in its cell then, so it needs no stop to have them
 * changed. */
#include <string.h>

#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

#define USER_STACK_SEGMENT 0x2b
/* The arithmetic flags, the direction, alignment checking, and those that always are as they are. */
#define FLAGS_THAT_POP 0x240ed7UL

static void load_cell(struct user_regs_struct *regs, const struct cell *cell)
{
#define LOAD(name) regs->name = *(const volatile uint64_t *)&cell->registers.name;
    GENERAL_REGISTERS(LOAD)
    regs->eflags &= FLAGS_THAT_POP;
    regs->cs = USER_CODE_SEGMENT;
    regs->ss = USER_STACK_SEGMENT;
    regs_set_call(regs, -1);
}

/* As the syscall instruction leaves them. */
static void step_over_call(struct user_regs_struct *regs, long result)
{
    regs->rip += SYSCALL_INSTRUCTION_BYTES;
    regs->rcx = regs->rip;
    regs->r11 = regs->eflags;
    regs_set_result(regs, result);
}

bool knock_receive(struct platform_thread *thread, struct platform_trap *trap)
{
    const struct seccomp_data *call = &thread->notification.data;
    struct user_regs_struct *regs = &thread->regs;

    if (call->nr != KNOCK_CALL || !thread->resident.cell || thread->resident.is_debugged ||
        call->instruction_pointer != thread->process->space->stub + STUB_KNOCK_RETURN)
        return false;
    load_cell(regs, thread->resident.cell);
    trap->number = (int)regs->rax;
    trap->arch = NATIVE_AUDIT_ARCH;
    trap->kind = call_is_foreign(trap->arch, trap->number) ? TRAP_FOREIGN : TRAP_SYSCALL;
    regs_get_args(regs, trap->args);
    regs_set_call(regs, trap->number);
    step_over_call(regs, -ENOSYS);
    trap->instruction = regs->rip;
    thread->has_general_regs = thread->resident.is_knocking = true;
    return true;
}

bool knock_can_resume(const struct platform_thread *thread, const struct user_regs_struct *regs)
{
    const uint64_t resume_flag = 0x10000;

    return thread->state == THREAD_NOTIFIED && thread->resident.is_knocking && !thread->resident.is_debugged &&
           !(regs->eflags & ~(FLAGS_THAT_POP | resume_flag)) && regs->cs == USER_CODE_SEGMENT &&
           regs->ss == USER_STACK_SEGMENT;
}

void knock_resume(struct platform_thread *thread, const struct user_regs_struct *regs)
{
    struct cell *cell = thread->resident.cell;

#define STORE(name) cell->registers.name = regs->name;
    GENERAL_REGISTERS(STORE)
    cell->state = CELL_LEAVING;
    listener_answer(thread, 0);
}

bool knock_is_possible(const struct platform_thread *thread)
{
    if (thread->state == THREAD_NOTIFIED)
        return knock_can_resume(thread, &thread->regs);
    return thread->platform->kind == PLATFORM_NOTIFY && thread->resident.cell && !thread->resident.is_debugged &&
           thread->has_regs && thread->regs.gs_base == cell_address(thread) && !thread->regs.gs;
}

void knock_set_segment(struct platform_thread *thread)
{
    const struct space *space = thread->process->space;
    struct user_regs_struct *regs = &thread->regs;
    uint64_t no_cell = space->stub + STUB_NO_CELL;

    if (regs->gs || (regs->gs_base && regs->gs_base != no_cell && regs->gs_base - desk_address(space) >= DESK_BYTES))
        return;
    if (thread->resident.cell)
        regs->gs_base = cell_address(thread);
    else if (regs->gs_base || texts_are_patched(space))
        regs->gs_base = no_cell;
}

/* Returns whether the thread's call had taken effect. One that owned the desk gives it up, closed. */
static bool abandon_visit(struct platform_thread *thread, uint32_t state)
{
    struct desk *desk = thread->process->space->resident.desk->public.shared;
    bool is_owner = (desk->head & HEAD_OWNER) == head_owner(thread->resident.cell_number);

    if (is_owner) {
        desk->head |= HEAD_CLOSED;
        desk->head &= ~HEAD_OWNER;
    }
    return state == CELL_ANSWERED || (state == CELL_COMMITTING && !is_owner);
}

static void leave_resident(struct platform_thread *thread, uint64_t offset)
{
    struct cell *cell = thread->resident.cell;
    struct user_regs_struct *regs = &thread->regs;
    const struct user_regs_struct inside = *regs;
    uint32_t state = *(const volatile uint32_t *)&cell->state;
    bool has_just_returned =
        offset >= STUB_ONCE_RETURN && offset < STUB_ONCE_END && !is_restart_code(regs_result(regs));

    load_cell(regs, cell);
    cell->post = POST_NONE;
    thread->is_owed_answer = false;
    thread->resident.fpu = cell->fpu;
    cell->fpu = (struct fpu_moves){ 0 };
    if (offset < STUB_FLAGS_SAVED)
        regs->eflags = inside.eflags;
    if (abandon_visit(thread, state) || has_just_returned)
        step_over_call(regs, has_just_returned ? regs_result(&inside) : cell->result);
}

void resident_unwind(struct platform_thread *thread, struct platform_trap *trap)
{
    uint64_t offset = thread->regs.rip - thread->process->space->stub;
    bool is_ours = true;

    if (trap->kind == TRAP_SYSCALL || trap->kind == TRAP_FOREIGN)
        return;
    if (offset >= STUB_ENTRY && offset < STUB_SAVED)
        thread->regs.rip = thread->regs.r11;
    else if (offset >= STUB_FINISH_RETURN && offset < STUB_BYTES && thread->resident.cell)
        leave_resident(thread, offset < STUB_ENTRY ? STUB_KNOCK_RETURN : offset);
    else
        is_ours = patch_unwind(thread, trap);
    /* The real syscall will meet the same bad pointer, and give EFAULT. A single step still counts. */
    bool stepped = trap->info.si_signo == SIGTRAP && trap->info.si_code != SI_KERNEL;
    if (is_ours && trap->kind == TRAP_FAULT && !stepped)
        trap->kind = TRAP_INTERRUPT;
}

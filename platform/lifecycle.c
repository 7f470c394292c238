/* Making, replacing and ending host threads. */
#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "base/memory.h"
#include "platform/x86_64/abi.h"
#include "platform/x86_64/stub.h"

/* Built from scratch, never from the guest's flags. Every host process is the sentry's own child, or a dead one would
 * stay a zombie. */
static uint64_t host_clone_flags(enum clone_kind kind)
{
    if (kind == CLONE_KIND_THREAD)
        return CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    return CLONE_PARENT | SIGCHLD | (kind == CLONE_KIND_SHARE_MEMORY ? CLONE_VM : 0);
}

static struct host_process *process_for_child(const struct host_process *parent, enum clone_kind kind)
{
    struct platform *platform = parent->space->platform;
    struct host_process *process = host_process_new(platform, kind == CLONE_KIND_SHARE_MEMORY ? parent->space : NULL);

    if (process && kind == CLONE_KIND_FORK) {
        process->space->image = parent->space->image;
        process->space->stub = parent->space->stub;
        process->space->scratch_end = parent->space->scratch_end;
    }
    return process;
}

/* The caller has the turn, so that the child inherits no half-made mapping call or patch. `process` is NULL for a
 * thread. */
static long make_child(struct platform_thread *parent, struct injection *call, struct host_process *process)
{
    struct space *space = parent->process->space;

    if (!process)
        return inject_traced(parent, call);
    process->resident = parent->process->resident;
    texts_note_fork(space, process->space, parent->platform);
    return desk_prepare_fork(space, process->space, parent->platform) ?: inject_traced(parent, call);
}

int platform_clone(struct platform_thread *parent, enum clone_kind kind, const uint64_t *thread_pointer,
                   struct platform_thread **child)
{
    struct platform *platform = parent->platform;
    struct space *space = parent->process->space;
    struct injection call = {
        SYS_clone,
        { host_clone_flags(kind) | (thread_pointer ? CLONE_SETTLS : 0), [4] = thread_pointer ? *thread_pointer : 0 }
    };
    struct host_process *process = NULL;

    if ((kind != CLONE_KIND_THREAD && !(process = process_for_child(parent->process, kind))) ||
        thread_expect(platform) < 0) {
        host_process_free(process);
        return -ENOMEM;
    }
    fiber_mutex_lock(platform->loop, &space->turn);
    long result = make_child(parent, &call, process);
    fiber_mutex_unlock(&space->turn);
    *child = call.child ? thread_born(platform, call.child) : NULL;
    if (!*child) {
        thread_unexpect(platform);
        host_process_free(process);
        return result < 0 ? (int)result : -EAGAIN;
    }
    thread_join_process(*child, process ? process : parent->process);
    /* Its first stop is awaited when it is first used, so the parent goes on meanwhile. */
    (*child)->regs = parent->regs;
    (*child)->has_general_regs = true;
    regs_set_result(&(*child)->regs, 0);
    return 0;
}

int platform_spawn(struct platform *platform, struct platform_thread **thread)
{
    fiber_mutex_lock(platform->loop, &platform->template_turn);
    int result = platform_clone(platform->template, CLONE_KIND_FORK, NULL, thread);
    fiber_mutex_unlock(&platform->template_turn);
    return result;
}

int adopt_image(struct platform_thread *thread, struct space *space)
{
    /* The host's name for a program that was run by descriptor. Had the guest swapped in a path, it would stand here.
     */
    static const char stub_name[] = PLATFORM_STUB_PATH;
    struct platform_image *image = &space->image;
    char name[sizeof stub_name] = "";
    Elf64_auxv_t entries[32];
    uint64_t argument_count;

    thread->result = 0;
    thread->has_general_regs = false;

    if (!thread_take_regs(thread))
        return -ESRCH;
    regs_set_call(&thread->regs, -1);
    uint64_t stack = regs_stack(&thread->regs);
    if (guest_get(thread, &argument_count, stack, sizeof argument_count) < 0)
        return -EFAULT;
    /* The count, the arguments, their end, and the end of an empty environment come first. */
    struct iovec local = { entries, sizeof entries };
    struct iovec remote = { (void *)(stack + (argument_count + 3) * sizeof(uint64_t)), sizeof entries };
    long count = platform_read(thread, &local, 1, &remote, 1) / (long)sizeof *entries;

    for (long i = 0; i < count && entries[i].a_type != AT_NULL; i++) {
        uint64_t type = entries[i].a_type, value = entries[i].a_un.a_val;
        if (type == AT_EXECFN && guest_get(thread, name, value, sizeof name) < 0)
            return -EFAULT;
        image->vdso.value = type == AT_SYSINFO_EHDR ? value : image->vdso.value;
        image->hwcap = type == AT_HWCAP ? value : image->hwcap;
        image->hwcap2 = type == AT_HWCAP2 ? value : image->hwcap2;
        image->min_signal_stack = type == AT_MINSIGSTKSZ ? value : image->min_signal_stack;
    }
    space->stub = regs_instruction(&thread->regs);
    space->scratch_end = stack;
    image->stub_stack = GUEST_ADDR(stack);
    image->stub_start = GUEST_ADDR(ALIGN_DOWN(space->stub, PAGE_BYTES));
    image->stub_end = GUEST_ADDR(ALIGN_UP(space->stub + STUB_BYTES, PAGE_BYTES));
    return memcmp(name, stub_name, sizeof name) == 0 ? 0 : -EACCES;
}

static long exec_stub(struct platform_thread *thread, guest_addr argv)
{
    uint64_t empty = thread->process->space->stub + STUB_EMPTY_STRING;
    struct injection call = { .number = SYS_execveat, .args = { SLOT_STUB, empty, argv.value, 0, AT_EMPTY_PATH } };
    long result = inject_traced(thread, &call);

    return call.has_execed ? 0 : result < 0 ? result : -ENOEXEC;
}

int platform_exec(struct platform_thread *thread, guest_addr argv)
{
    struct host_process *process = thread->process;
    struct space *old = process->space, *space = space_new(thread->platform);

    if (!space)
        return -ENOMEM;
    long result = exec_stub(thread, argv);
    if (result < 0 && argv.value)
        result = exec_stub(thread, GUEST_ADDR(0));
    if (result < 0) {
        mem_free(space);
        return (int)result;
    }
    desk_leave_cell(thread);
    space->references = 1;
    process->space = space;
    memset(process->donated, 0, sizeof process->donated);
    if (adopt_image(thread, space) == 0)
        desk_follow_exec(thread, old);
    else
        thread_kill(thread);
    space_put(old);
    return thread->state == THREAD_DEAD ? -ESRCH : 0;
}

static bool is_in_exit_group(const struct platform_thread *thread)
{
    return thread->state == THREAD_NOTIFIED && thread->notification.data.nr == SYS_exit_group;
}

bool platform_exit(struct platform_thread *thread, struct rusage *usage)
{
    struct host_process *process = thread->process;
    struct injection call = { .number = SYS_exit, .leave = true };
    bool last = --process->unexited == 0;

    thread->died = NULL;
    if (last)
        platform_doom(thread);

    if (last && is_in_exit_group(thread))
        listener_continue(thread);
    else
        inject_traced(thread, &call);
    desk_leave_cell(thread);
    /* The host reports a leader only after all its siblings. */
    if (!last && thread->tid == process->pid && thread->state != THREAD_DEAD) {
        thread->abandoned = true;
        return false;
    }
    thread_await(thread);
    thread_kill(thread);
    if (last) {
        process->mourner = fiber_current(thread->platform->loop);
        while (!process->gone)
            fiber_park(thread->platform->loop);
        process->mourner = NULL;
        if (usage)
            *usage = process->usage;
    }
    thread_free(thread);
    return last;
}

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
    struct host_process *process = host_process_new(kind == CLONE_KIND_SHARE_MEMORY ? parent->space : NULL);

    if (process && kind == CLONE_KIND_FORK) {
        process->space->image = parent->space->image;
        process->space->stub = parent->space->stub;
        process->space->scratch_end = parent->space->scratch_end;
    }
    return process;
}

int platform_clone(struct platform_thread *parent, enum clone_kind kind, struct platform_thread **child)
{
    struct platform *platform = parent->platform;
    struct space *space = parent->process->space;
    struct injection call = { .number = SYS_clone, .args = { host_clone_flags(kind) } };
    struct host_process *process = NULL;

    if ((kind != CLONE_KIND_THREAD && !(process = process_for_child(parent->process, kind))) ||
        thread_expect(platform) < 0) {
        host_process_free(process);
        return -ENOMEM;
    }
    /* A child must not inherit a sibling's half-made mapping call. */
    fiber_mutex_lock(platform->loop, &space->turn);
    long result = inject_traced(parent, &call);
    if (kind == CLONE_KIND_FORK)
        process->space->fast.patches = space->fast.patches;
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
    (*child)->has_regs = true;
    regs_set_result(&(*child)->regs, 0);
    fast_note_birth(parent, *child);
    return 0;
}

int platform_spawn(struct platform *platform, struct platform_thread **thread)
{
    fiber_mutex_lock(platform->loop, &platform->template_turn);
    int result = platform_clone(platform->template, CLONE_KIND_FORK, thread);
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
    struct space *space = NEW(struct space);

    if (!space)
        return -ENOMEM;
    long result = exec_stub(thread, argv);
    if (result < 0 && argv.value)
        result = exec_stub(thread, GUEST_ADDR(0));
    if (result < 0) {
        mem_free(space);
        return (int)result;
    }
    fast_detach(thread);
    space->references = 1;
    space_put(process->space);
    process->space = space;
    memset(process->donated, 0, sizeof process->donated);
    if (adopt_image(thread, space) == 0)
        return 0;
    thread_kill(thread);
    return -ESRCH;
}

bool platform_exit(struct platform_thread *thread, struct rusage *usage)
{
    struct host_process *process = thread->process;
    struct injection call = { .number = SYS_exit, .leave = true };
    bool last = --process->unexited == 0;

    thread->died = NULL;
    inject_traced(thread, &call);
    fast_detach(thread);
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

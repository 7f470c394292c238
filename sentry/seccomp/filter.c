/* A task's filters are a chain, newest first, whose tail it shares with its relatives. */
#include "sentry/seccomp/filter.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/bpf.h"
#include "base/memory.h"
#include "sentry/core/syscall.h"
#include "sentry/ptrace/ptrace.h"
#include "sentry/signal/signal.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"

/* Linux's bound on a whole chain, in which each filter costs a little extra. */
#define CHAIN_MAX_INSTRUCTIONS 32768
#define FILTER_OVERHEAD 4
#define MAX_ERRNO 4095
#define SIGSYS_FROM_SECCOMP 1

enum filter_kind {
    FILTER_GUEST,
    FILTER_PROFILE,
    FILTER_STRICT
};
/* The calls that the sentry does not see unless it takes care to. */
enum unseen_calls {
    UNSEEN_NATIVE,
    UNSEEN_RESIDENT,
    UNSEEN_COUNT
};
enum chain_effect {
    CHAIN_UNKNOWN,
    CHAIN_ALLOWS,
    CHAIN_RESTRICTS
};

struct seccomp_filter {
    unsigned references;
    enum filter_kind kind;
    enum chain_effect effects[UNSEEN_COUNT]; /* of the chain from here, worked out on first use */
    struct seccomp_filter *older;
    size_t length;
    struct sock_filter program[];
};

struct guest_program {
    uint16_t length;
    guest_addr instructions;
};

struct seccomp_filter *seccomp_filter_get(struct seccomp_filter *filter)
{
    if (filter)
        filter->references++;
    return filter;
}

void seccomp_filter_put(struct seccomp_filter *filter)
{
    while (filter && --filter->references == 0) {
        struct seccomp_filter *older = filter->older;
        mem_free(filter);
        filter = older;
    }
}

static struct seccomp_filter *filter_new(enum filter_kind kind, size_t length)
{
    struct seccomp_filter *filter = mem_alloc(sizeof *filter + length * sizeof *filter->program);
    if (filter)
        *filter = (struct seccomp_filter){ .references = 1, .kind = kind, .length = length };
    return filter;
}

int seccomp_profile_new(const struct sock_filter *program, size_t size, struct seccomp_filter **profile)
{
    size_t length = size / sizeof *program;

    if (!bpf_is_valid(program, length))
        return -EINVAL;
    *profile = filter_new(FILTER_PROFILE, length);
    if (!*profile)
        return -ENOMEM;
    memcpy((*profile)->program, program, length * sizeof *program);
    return 0;
}

int seccomp_mode(const struct task *task)
{
    if (!task->seccomp)
        return SECCOMP_MODE_DISABLED;
    return task->seccomp->kind == FILTER_STRICT ? SECCOMP_MODE_STRICT : SECCOMP_MODE_FILTER;
}

unsigned seccomp_filter_count(const struct task *task)
{
    unsigned count = 0;
    for (const struct seccomp_filter *filter = task->seccomp; filter; filter = filter->older)
        count += filter->kind != FILTER_STRICT;
    return count;
}

int seccomp_set_strict(struct task *task)
{
    if (task->seccomp)
        return -EINVAL;
    task->seccomp = filter_new(FILTER_STRICT, 0);
    return task->seccomp ? 0 : -ENOMEM;
}

static int read_filter(struct task *task, guest_addr address, struct seccomp_filter **result)
{
    struct guest_program header;

    if (copy_from_guest(task, &header, address, sizeof header) < 0)
        return -EFAULT;
    if (header.length == 0 || header.length > BPF_MAXINSNS)
        return -EINVAL;
    if (!task->no_new_privileges && !task_has_capability(task, CAP_SYS_ADMIN))
        return -EACCES;
    if (!header.instructions.value)
        return -EINVAL;
    AUTO_FREE struct seccomp_filter *filter = filter_new(FILTER_GUEST, header.length);
    if (!filter)
        return -ENOMEM;
    if (copy_from_guest(task, filter->program, header.instructions, filter->length * sizeof *filter->program) < 0)
        return -EFAULT;
    if (!bpf_is_valid(filter->program, filter->length))
        return -EINVAL;
    *result = TAKE(filter);
    return 0;
}

static size_t chain_cost(const struct seccomp_filter *chain)
{
    size_t cost = 0;
    for (; chain; chain = chain->older)
        cost += chain->length + FILTER_OVERHEAD;
    return cost;
}

/* A sibling whose filters are not all the task's own, or NULL. */
static const struct task *find_diverged_sibling(const struct task *task)
{
    list_for_each(sibling, &task->process->tasks, struct task, process_link) {
        const struct seccomp_filter *filter = task->seccomp;
        while (filter && filter != sibling->seccomp)
            filter = filter->older;
        if (filter != sibling->seccomp && sibling->state == TASK_ALIVE)
            return sibling;
    }
    return NULL;
}

static void synchronise_siblings(const struct task *task)
{
    list_for_each(sibling, &task->process->tasks, struct task, process_link) {
        if (sibling == task)
            continue;
        seccomp_filter_put(sibling->seccomp);
        sibling->seccomp = seccomp_filter_get(task->seccomp);
        sibling->no_new_privileges |= task->no_new_privileges;
        /* It may have to run with its native calls trapped from now on. */
        if (sibling->thread)
            platform_interrupt(sibling->thread);
    }
}

int seccomp_set_filter(struct task *task, uint32_t flags, guest_addr program)
{
    const uint32_t known = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH | SECCOMP_FILTER_FLAG_LOG |
                           SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    AUTO_FREE struct seccomp_filter *filter = NULL;

    int error = flags & ~known ? -EINVAL : read_filter(task, program, &filter);
    if (error)
        return error;
    if (chain_cost(task->seccomp) + filter->length > CHAIN_MAX_INSTRUCTIONS)
        return -ENOMEM;
    const struct task *diverged = flags & SECCOMP_FILTER_FLAG_TSYNC ? find_diverged_sibling(task) : NULL;
    if (diverged)
        return flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH ? -ESRCH : diverged->tid;
    filter->older = task->seccomp;
    task->seccomp = TAKE(filter);
    if (flags & SECCOMP_FILTER_FLAG_TSYNC)
        synchronise_siblings(task);
    return 0;
}

static bool may_refuse(const struct seccomp_filter *filter, int number)
{
    static const uint32_t refusals[] = { SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP,
                                         SECCOMP_RET_ERRNO,        SECCOMP_RET_USER_NOTIF,  SECCOMP_RET_TRACE };

    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
        if (bpf_may_return(filter->program, filter->length, AUDIT_ARCH_X86_64, number, refusals[i]))
            return true;
    }
    return false;
}

static bool may_refuse_any(const struct seccomp_filter *filter, const struct syscall_table *table,
                           enum unseen_calls calls)
{
    if (filter->kind == FILTER_STRICT)
        return true;
    for (size_t number = 0; number < table->count; number++) {
        const struct syscall_row *row = &table->rows[number];
        bool is_unseen = calls == UNSEEN_NATIVE ? row->route == ROUTE_NATIVE : row->resident == RESIDENT_ANSWERS;
        if (is_unseen && may_refuse(filter, (int)number))
            return true;
    }
    return false;
}

static bool restricts(const struct task *task, enum unseen_calls calls)
{
    struct seccomp_filter *newest = task->seccomp;

    if (newest->effects[calls] == CHAIN_UNKNOWN) {
        const struct seccomp_filter *filter = newest;
        while (filter && filter->effects[calls] == CHAIN_UNKNOWN &&
               !may_refuse_any(filter, task->kernel->syscalls, calls))
            filter = filter->older;
        newest->effects[calls] = !filter || filter->effects[calls] == CHAIN_ALLOWS ? CHAIN_ALLOWS : CHAIN_RESTRICTS;
    }
    return newest->effects[calls] == CHAIN_RESTRICTS;
}

bool seccomp_restricts_native_calls(const struct task *task)
{
    return restricts(task, UNSEEN_NATIVE);
}

bool seccomp_restricts_resident_calls(const struct task *task)
{
    return restricts(task, UNSEEN_RESIDENT);
}

/* The lowest action wins, as a signed number, and among equals the newest filter. */
static uint32_t run_chain(const struct seccomp_filter *chain, const struct platform_trap *call, bool *by_profile)
{
    struct seccomp_data data = { .nr = (int)call->number,
                                 .arch = call->arch,
                                 .instruction_pointer = call->instruction };
    uint32_t verdict = SECCOMP_RET_ALLOW;

    memcpy(data.args, call->args, sizeof data.args);
    for (const struct seccomp_filter *filter = chain; filter; filter = filter->older) {
        uint32_t answer = bpf_run(filter->program, &data);
        if ((int32_t)(answer & SECCOMP_RET_ACTION_FULL) < (int32_t)(verdict & SECCOMP_RET_ACTION_FULL)) {
            verdict = answer;
            *by_profile = filter->kind == FILTER_PROFILE;
        }
    }
    return verdict;
}

static void report_denial(struct task *task, const struct platform_trap *call)
{
    const struct syscall_table *table = task->kernel->syscalls;

    if (call->kind == TRAP_SYSCALL && (size_t)call->number < table->count && table->rows[call->number].name)
        observe_denial(task, DENIAL_SECCOMP, "call", table->rows[call->number].name, NULL);
}

static void raise_trap(struct task *task, const struct platform_trap *call, int data)
{
    siginfo_t info = signal_info(SIGSYS, SIGSYS_FROM_SECCOMP);

    info.si_errno = data;
    info.si_syscall = (int)call->number;
    info.si_arch = call->arch;
    memcpy(&info.si_call_addr, &call->instruction, sizeof call->instruction);
    signal_force(task, &info);
}

static void kill_thread(struct task *task, int signo)
{
    if (task->process->task_count > 1)
        task_begin_exit(task, signo);
    else
        process_begin_exit(task->process, signo);
}

static bool strict_mode_allows(const struct platform_trap *call)
{
    long number = call->number;
    return call->kind == TRAP_SYSCALL &&
           (number == SYS_read || number == SYS_write || number == SYS_exit || number == SYS_rt_sigreturn);
}

/* A tracer cannot turn a call into one that the filters forbid. */
static bool passes_after_tracer(const struct task *task, const struct platform_trap *call, long *result)
{
    bool by_profile = false;
    uint32_t verdict = run_chain(task->seccomp, call, &by_profile);
    uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;

    if (action == SECCOMP_RET_ERRNO)
        *result = -(long)MIN(verdict & SECCOMP_RET_DATA, MAX_ERRNO);
    return (int32_t)action >= (int32_t)SECCOMP_RET_TRACE;
}

bool seccomp_allows(struct task *task, struct platform_trap *call, long *result)
{
    bool by_profile = false;

    *result = -ENOSYS;
    if (task->seccomp->kind == FILTER_STRICT) {
        if (strict_mode_allows(call))
            return true;
        kill_thread(task, SIGKILL);
        return false;
    }

    uint32_t verdict = run_chain(task->seccomp, call, &by_profile);
    int data = (int)(verdict & SECCOMP_RET_DATA);
    switch (verdict & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG:
        return true;
    case SECCOMP_RET_ERRNO:
        *result = -MIN(data, MAX_ERRNO);
        break;
    case SECCOMP_RET_TRAP:
        /* The handler sees the registers as they were at the call. */
        *result = call->number;
        raise_trap(task, call, data);
        break;
    case SECCOMP_RET_TRACE:
        if (ptrace_seccomp_event(task, (uint16_t)data, call))
            return passes_after_tracer(task, call, result);
        *result = (long)platform_regs(task->thread)->rax;
        break;
    case SECCOMP_RET_USER_NOTIF:
        break;
    case SECCOMP_RET_KILL_THREAD:
        kill_thread(task, SIGSYS);
        break;
    default:
        process_begin_exit(task->process, SIGSYS);
    }
    if (by_profile)
        report_denial(task, call);
    return false;
}

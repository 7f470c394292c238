/* The testbed's state, and the way of a call through it: injection, the trace, and then the rules. */
#include <string.h>
#include <sys/syscall.h>

#include "base/channel.h"
#include "base/hash.h"
#include "base/memory.h"
#include "gofer/protocol/launcher.h"
#include "policy/policy.h"
#include "sentry/core/launcher.h"
#include "sentry/core/syscall.h"
#include "sentry/signal/signal.h"
#include "sentry/testbed/internal.h"
#include "sentry/vfs/path.h"

static bool is_injected(const struct testbed_policy *policy, long number)
{
    for (size_t i = 0; i < policy->injection_count; i++) {
        if (syscall_set_has(&policy->injections[i].calls, number))
            return true;
    }
    return false;
}

static bool watches_native_calls(const struct kernel *kernel)
{
    const struct testbed_policy *policy = &kernel->policy->testbed;

    for (size_t number = 0; number < kernel->syscalls->count; number++) {
        if (kernel->syscalls->rows[number].route == ROUTE_NATIVE &&
            (syscall_set_has(&policy->traced, (long)number) || is_injected(policy, (long)number)))
            return true;
    }
    return false;
}

/* A decoy is known by its inode, so that no link or new name gets round it. */
static int find_decoys(struct kernel *kernel, struct error *error)
{
    struct testbed *testbed = kernel->testbed;

    for (size_t i = 0; i < kernel->policy->mount_count; i++) {
        const struct policy_mount *mount = &kernel->policy->mounts[i];
        AUTO_PATH struct path path = { 0 };

        if (mount->origin != POLICY_ORIGIN_DECOY)
            continue;
        if (!testbed->decoys)
            testbed->decoys = mem_alloc_array(kernel->policy->mount_count, sizeof(*testbed->decoys));
        int status = testbed->decoys ? path_resolve_as_kernel(kernel, mount->guest_path, WALK_FOLLOW, &path) : -ENOMEM;
        if (status < 0)
            return error_set_errno(error, status, "cannot plant the decoy %s", mount->guest_path);
        path_inode(&path)->is_decoy = true;
        testbed->decoys[testbed->decoy_count++] = (struct decoy){ inode_get(path_inode(&path)), mount->guest_path };
    }
    return 0;
}

int testbed_init(struct kernel *kernel, struct error *error)
{
    const struct testbed_policy *policy = &kernel->policy->testbed;
    struct testbed *testbed = kernel->testbed = NEW(struct testbed);

    if (!testbed)
        return error_set(error, "out of memory");
    testbed->notice = mem_alloc_raw(CHANNEL_MAX_MESSAGE);
    if (policy->injection_count)
        testbed->call_counts = mem_alloc_array(SYSCALL_SET_SIZE, sizeof(*testbed->call_counts));
    if (!testbed->notice || (policy->injection_count && !testbed->call_counts))
        return error_set(error, "out of memory");
    kernel->calls_are_watched = policy->traces || policy->injection_count;
    testbed->needs_native_calls = kernel->calls_are_watched && watches_native_calls(kernel);
    return find_decoys(kernel, error);
}

void testbed_destroy(struct kernel *kernel)
{
    struct testbed *testbed = TAKE(kernel->testbed);

    for (size_t i = 0; i < testbed->decoy_count; i++)
        inode_put(testbed->decoys[i].inode);
    mem_free(testbed->decoys);
    mem_free(testbed->call_counts);
    mem_free(testbed->tally);
    mem_free(testbed->notice);
    mem_free(testbed);
}

bool testbed_needs_native_calls(const struct kernel *kernel)
{
    return kernel->testbed->needs_native_calls;
}

uint32_t testbed_tally(struct kernel *kernel, enum tally_kind kind, uint64_t first, uint64_t second)
{
    struct tally **tally = &kernel->testbed->tally;
    const uint64_t name[] = { kind, first, second };
    uint64_t key = hash_bytes(name, sizeof(name), kernel->hash_seed);

    if (!*tally)
        *tally = NEW(struct tally);
    if (!*tally)
        return 0;
    __auto_type slot = &(*tally)->slots[key % TALLY_SLOTS];
    if (slot->key != key) {
        slot->key = key;
        slot->count = 0;
    }
    return ++slot->count;
}

/* Counts the call, and finds what is to be done to this occurrence. The last --inject that applies wins. */
static const struct injection *due_injection(struct kernel *kernel, const struct platform_trap *call)
{
    const struct testbed_policy *policy = &kernel->policy->testbed;

    if (call->kind != TRAP_SYSCALL || (size_t)call->number >= SYSCALL_SET_SIZE || !is_injected(policy, call->number))
        return NULL;
    uint64_t count = ++kernel->testbed->call_counts[call->number];
    for (size_t i = policy->injection_count; i-- > 0;) {
        const struct injection *injection = &policy->injections[i];
        if (syscall_set_has(&injection->calls, call->number) && count >= injection->first && count <= injection->last &&
            (count - injection->first) % injection->step == 0)
            return injection;
    }
    return NULL;
}

static void delay(struct task *task, int64_t duration)
{
    int64_t deadline = deadline_after(duration);

    while (duration && task_wait_as(task, WAIT_KILLABLE, NULL, 0, deadline) == 0)
        continue;
}

static long make_injected(struct task *task, struct platform_trap *call, MAY_WAIT call_maker *make,
                          const struct injection *injection)
{
    delay(task, injection->delay_before);
    if (injection->signal) {
        siginfo_t info = signal_info(injection->signal, SI_KERNEL);
        signal_send_task(task, &info);
    }
    if (task_must_exit(task))
        return -EINTR;
    long result = injection->replaces_result ? injection->result : make(task, call);
    delay(task, injection->delay_after);
    return result;
}

static void send_trace(struct task *task, const struct trace_record *record)
{
    struct wire_writer notice = wire_writer_on(task->kernel->testbed->notice, CHANNEL_MAX_MESSAGE);

    write_u32(&notice, SENTRY_TRACE);
    trace_record_write(&notice, record);
    launcher_notify(task->kernel, &notice);
}

void testbed_trace_first_exec(struct task *task, const char *name, const char *const *argv)
{
    AUTO_CALL_TEXT struct call_text text = { 0 };

    if (!syscall_set_has(&task->kernel->policy->testbed.traced, SYS_execve))
        return;
    call_text_of_first_exec(&text, name, argv);
    send_trace(task, &(struct trace_record){
                         .pid = task->process->pid, .tid = task->tid, .process = task->comm, .call = text.decoded });
}

static long make_watched(struct task *task, struct platform_trap *call, MAY_WAIT call_maker *make)
{
    const struct injection *injection = due_injection(task->kernel, call);
    AUTO_CALL_TEXT struct call_text text = { 0 };
    char process[TASK_COMM_SIZE];

    if (!syscall_set_has(&task->kernel->policy->testbed.traced, call->kind == TRAP_SYSCALL ? call->number : -1))
        return injection ? make_injected(task, call, make, injection) : make(task, call);

    struct trace_record record = { .pid = task->process->pid, .tid = task->tid, .process = process };
    memcpy(process, task->comm, sizeof(process));
    call_text_begin(&text, task, call);
    int64_t start = monotonic_now();
    long result = injection ? make_injected(task, call, make, injection) : make(task, call);
    record.duration_ns = monotonic_now() - start;
    call_text_finish(&text, task, call, task_must_exit(task) || result == PLATFORM_CONTINUED ? NULL : &result);
    record.call = text.decoded;
    record.call.is_injected = injection != NULL;
    send_trace(task, &record);
    return result;
}

long testbed_make_call(struct task *task, struct platform_trap *call, MAY_WAIT call_maker *make)
{
    long result = task->kernel->calls_are_watched ? make_watched(task, call, make) : make(task, call);

    judge_call(task, call, result);
    return result;
}

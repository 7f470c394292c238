#include "sentry/task/observe.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include "base/channel.h"
#include "base/memory.h"
#include "gofer/protocol/launcher.h"
#include "policy/capability.h"
#include "policy/policy.h"
#include "sentry/core/launcher.h"
#include "sentry/task/account.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

/* Failed look-ups and probes for syscalls are many and mostly mean nothing, so they wait for company rather than wake
 * the launcher. */
#define BATCH_DELAY (50 * NS_PER_MS)

struct observe {
    struct kernel *kernel;
    struct loop_timer flush_timer;
    struct wire_writer batch; /* a SENTRY_EVENTS notice, or empty */
    uint8_t storage[CHANNEL_MAX_MESSAGE];
};

void observe_flush(struct kernel *kernel)
{
    struct observe *observe = kernel->observe;

    if (!observe->batch.size)
        return;
    loop_timer_cancel(kernel->loop, &observe->flush_timer);
    launcher_notify(kernel, &observe->batch);
    observe->batch.size = 0;
}

static void on_flush_timer(struct loop_timer *timer)
{
    observe_flush(container_of(timer, struct observe, flush_timer)->kernel);
}

int observe_init(struct kernel *kernel, struct error *error)
{
    struct observe *observe = mem_alloc_raw(sizeof(*observe));
    if (!observe)
        return error_set(error, "out of memory");

    observe->kernel = kernel;
    observe->flush_timer = (struct loop_timer){ .expired = on_flush_timer };
    observe->batch = wire_writer_on(observe->storage, sizeof(observe->storage));
    kernel->observe = observe;
    return 0;
}

void observe_destroy(struct kernel *kernel)
{
    observe_flush(kernel);
    mem_free(TAKE(kernel->observe));
}

static void queue_report(struct kernel *kernel, const struct reported_event *reported)
{
    struct wire_writer *batch = &kernel->observe->batch;

    if (batch->capacity - batch->size < EVENT_LARGEST)
        observe_flush(kernel);
    if (!batch->size)
        write_u32(batch, SENTRY_EVENTS);
    event_write(batch, reported);
}

static void queue_event(struct kernel *kernel, const struct task *task, const struct event *event)
{
    struct reported_event reported = { .event = *event };

    if (task) {
        reported.command = process_command(task->process);
        reported.pid = task->process->pid;
        reported.process = task->process->leader ? task->process->leader->comm : task->comm;
    }
    queue_report(kernel, &reported);
}

static void send_event(struct kernel *kernel, const struct task *task, const struct event *event)
{
    queue_event(kernel, task, event);
    observe_flush(kernel);
}

static void send_event_soon(struct kernel *kernel, const struct task *task, const struct event *event)
{
    queue_event(kernel, task, event);
    if (!kernel->observe->flush_timer.armed)
        loop_timer_set(kernel->loop, &kernel->observe->flush_timer, deadline_after(BATCH_DELAY));
}

bool observe_is_auditing(const struct task *task)
{
    return task->kernel->policy->audit;
}

void observe_event(struct task *task, const struct event *event)
{
    if (observe_is_auditing(task))
        send_event(task->kernel, task, event);
}

void observe_event_always(struct task *task, const struct event *event)
{
    send_event(task->kernel, task, event);
}

void observe_denial(struct task *task, enum denial_rule rule, const char *operation, const char *target,
                    const char *detail)
{
    const struct event event = {
        .kind = EVENT_DENIED, .number = rule, .operation = operation, .target = target, .detail = detail
    };

    send_event(task->kernel, task, &event);
}

void observe_path_denial(struct task *task, enum denial_rule rule, const char *path)
{
    const struct event event = {
        .kind = EVENT_DENIED, .number = rule, .operation = task->path_operation, .target = path
    };

    send_event_soon(task->kernel, task, &event);
}

void observe_missing_path(struct task *task, const char *path, const char *missing)
{
    const struct event event = { .kind = EVENT_DENIED,
                                 .number = DENIAL_NOT_MOUNTED,
                                 .operation = task->path_operation,
                                 .target = path,
                                 .detail = missing };

    send_event_soon(task->kernel, task, &event);
}

void observe_limit(struct kernel *kernel, struct task *task, enum limit_kind limit)
{
    send_event(kernel, task, &(struct event){ .kind = EVENT_LIMIT, .number = limit });
}

static void send_limit(struct kernel *kernel, const struct account *account, enum limit_kind limit)
{
    const struct event event = { .kind = EVENT_LIMIT, .number = limit };

    queue_report(kernel, &(struct reported_event){ .event = event, .command = account ? account->command : 0 });
    observe_flush(kernel);
}

void observe_limit_of_acting(struct kernel *kernel, enum limit_kind limit)
{
    send_limit(kernel, kernel->tasks->acting, limit);
}

void observe_out_of_memory(struct kernel *kernel, const struct account *killed)
{
    send_limit(kernel, killed, LIMIT_MEMORY);
}

void observe_masking(struct task *task, const char *path)
{
    send_event_soon(task->kernel, task, &(struct event){ .kind = EVENT_MASKED, .target = path });
}

void observe_vanishing(struct task *task, enum vanishing_change change, const char *path, const char *mount_point)
{
    const struct event event = { .kind = EVENT_VANISHING, .target = path, .detail = mount_point, .number = change };

    send_event_soon(task->kernel, task, &event);
}

void observe_ulimit(struct process *process, int resource)
{
    static const enum limit_kind limits[] = {
        [RLIMIT_CPU] = LIMIT_PROCESS_CPU,
        [RLIMIT_FSIZE] = LIMIT_FILE_SIZE,
        [RLIMIT_NPROC] = LIMIT_USER_TASKS,
        [RLIMIT_NOFILE] = LIMIT_OPEN_FILES,
    };
    const struct policy_ulimit *given = &process->kernel->policy->limits.ulimits[resource];
    uint64_t in_force = process->rlimits[resource].soft;

    if (given->is_set && (in_force == given->soft || in_force == given->hard))
        observe_limit(process->kernel, process->leader, limits[resource]);
}

void observe_unimplemented(struct task *task, long number, const char *name, const char *part)
{
    const struct event event = { .kind = EVENT_UNIMPLEMENTED, .number = number, .target = name, .detail = part };

    send_event_soon(task->kernel, task, &event);
}

void observe_lacking_capability(const struct task *task, int capability)
{
    /* Other capabilities are asked about by calls that succeed without them. */
    const uint64_t decisive = 1U << CAP_CHOWN | 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_SETPCAP |
                              1U << CAP_SYS_CHROOT | 1U << CAP_MKNOD;
    const struct policy_identity *identity = &task->kernel->policy->identity;

    if (identity->uid == 0 && ((decisive & ~identity->capabilities) >> capability & 1))
        send_event(task->kernel, task,
                   &(struct event){ .kind = EVENT_DENIED,
                                    .number = DENIAL_CAPABILITY,
                                    .operation = "use",
                                    .target = capability_name(capability) });
}

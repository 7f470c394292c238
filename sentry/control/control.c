#include "sentry/control/control.h"

#include <sys/socket.h>

#include "base/channel.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/control/command.h"
#include "sentry/core/config.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/fs/overlay/overlay.h"
#include "sentry/limits/limits.h"
#include "sentry/net/net.h"
#include "sentry/process/process.h"
#include "sentry/task/exit.h"
#include "sentry/task/table.h"

struct control {
    struct kernel *kernel;
    struct loop_watch watch;
    struct list commands;
    struct waiter ending;
    struct policy resized; /* the policy with later limits; it borrows all else from the first */
};

static void shut_down(struct control *control)
{
    loop_unwatch(control->kernel->loop, &control->watch);
    kernel_end_all_tasks(control->kernel);
}

static void resize(struct control *control, struct wire_reader *message)
{
    struct policy resized = *control->kernel->config->policy;

    resized.limits.memory_bytes = read_u64(message);
    resized.limits.millicpus = read_u64(message);
    resized.limits.tasks = read_u64(message);
    if (!read_finished(message) || !resized.limits.by_cgroup)
        return;
    control->resized = resized;
    control->kernel->policy = &control->resized;
    tasks_follow_limit(control->kernel);
}

static void report_stats(struct kernel *kernel, uint32_t question)
{
    uint8_t storage[8 + sizeof(struct sandbox_stats)];
    struct wire_writer notice = wire_writer_on(storage, sizeof(storage));
    struct usage usage = sandbox_cpu_usage(kernel);
    struct sandbox_stats stats = {
        .cpu_ns = usage.user_ns + usage.system_ns,
        .memory_bytes = limits_measure_memory(kernel),
        .tasks = kernel->tasks->task_count - !kernel->policy->command_is_init,
        .disk_bytes = kernel->limits->disk_bytes,
    };

    stats.peak_memory_bytes = limits_peak_memory(kernel);
    net_count_traffic(kernel, &stats.net_bytes_in, &stats.net_bytes_out);
    write_u32(&notice, SENTRY_STATS);
    write_u32(&notice, question);
    write_fixed(&notice, &stats, sizeof(stats));
    launcher_notify(kernel, &notice);
}

static void obey(struct control *control, struct wire_reader *message, struct channel_fds *fds)
{
    uint32_t type = read_u32(message);
    uint32_t id = read_u32(message);

    if (type == LAUNCHER_SPAWN && read_finished(message) && fds->count == SPAWN_FD_COUNT) {
        command_start(control->kernel, &control->commands, id, fds->fds);
    } else if (type == LAUNCHER_PAUSE && read_finished(message)) {
        limits_set_paused(control->kernel, id != 0);
    } else if (type == LAUNCHER_STATS && read_finished(message)) {
        report_stats(control->kernel, id);
    } else if (type == LAUNCHER_VIEW && read_finished(message)) {
        holder_take_turn(control->kernel, VIEW_ON_DEMAND, 0);
    } else if (type == LAUNCHER_LIMITS) {
        resize(control, message);
    } else if (type == LAUNCHER_SIGNAL) {
        uint32_t signo = read_u32(message);
        uint32_t scope = read_u32(message);

        if (read_finished(message))
            command_signal(control->kernel, &control->commands, id, signo, scope);
    } else {
        shut_down(control);
    }
}

static void on_message(struct loop_watch *watch, uint32_t events)
{
    struct control *control = container_of(watch, struct control, watch);
    struct channel_fds fds = { 0 };
    uint8_t storage[64];
    long size = channel_receive(watch->fd, storage, sizeof(storage), &fds, MSG_DONTWAIT);

    if (size == -EAGAIN)
        return;

    struct wire_reader message = wire_reader_on(storage, MAX(size, 0));
    obey(control, &message, &fds);
    channel_fds_close(&fds);
}

static void on_ending(struct waiter *waiter, uint32_t events)
{
    commands_stop_lingering(&container_of(waiter, struct control, ending)->commands);
}

int control_init(struct kernel *kernel, struct error *error)
{
    struct control *control = NEW(struct control);
    if (!control)
        return error_set(error, "out of memory");

    *control = (struct control){ .kernel = kernel, .watch.ready = on_message, .ending.wake = on_ending };
    int result = loop_watch(kernel->loop, &control->watch, kernel->config->control_fd, EPOLLIN);
    if (result < 0) {
        mem_free(control);
        return error_set_errno(error, result, "cannot watch the launcher's socket");
    }
    wait_queue_add(&kernel->tasks->ending, &control->ending);
    kernel->control = control;
    return 0;
}

void control_destroy(struct kernel *kernel)
{
    if (!kernel->control)
        return;
    loop_unwatch(kernel->loop, &kernel->control->watch);
    wait_queue_remove(&kernel->control->ending);
    kernel->policy = kernel->config->policy;
    mem_free(TAKE(kernel->control));
}

/* The sentry's process, from its start to its exit. */
#include "sentry/boot/boot.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "base/spawn.h"
#include "platform/resident.h"
#include "policy/pack.h"
#include "sentry/boot/confine.h"
#include "sentry/boot/empty_root.h"
#include "sentry/boot/view.h"
#include "sentry/control/control.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/ipc/ipc.h"
#include "sentry/limits/limits.h"
#include "sentry/mm/mm.h"
#include "sentry/net/net.h"
#include "sentry/process/process.h"
#include "sentry/resident/resident.h"
#include "sentry/task/observe.h"
#include "sentry/task/rlimit.h"
#include "sentry/task/table.h"
#include "sentry/testbed/testbed.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/vfs.h"

#define ROOM_FOR_DESCRIPTORS 2048

#ifdef __SANITIZE_ADDRESS__
#define CHECKS_FOR_LEAKS true
#else
#define CHECKS_FOR_LEAKS false
#endif

static int open_guest_memory(void *kernel, pid_t host_tid)
{
    return host_open_guest_file(kernel, host_tid, GUEST_PROC_MEM);
}

/* Whatever comes after this runs under the sentry's own filter. */
static int guests_init(struct kernel *kernel, struct error *error)
{
    static const enum platform_kind kinds[] = {
        [POLICY_PLATFORM_BEST] = PLATFORM_BEST,
        [POLICY_PLATFORM_NOTIFY] = PLATFORM_NOTIFY,
        [POLICY_PLATFORM_PTRACE] = PLATFORM_PTRACE,
    };
    const struct sentry_config *config = kernel->config;
    struct platform_config platform = {
        .kind = kinds[kernel->policy->platform],
        .filters = config->filters,
        .fast_path =
            kernel->policy->fast_path && !kernel->policy->testbed.traces && !kernel->policy->testbed.injection_count,
        .may_spin = kernel->policy->limits.millicpus == 0,
        .open_memory = open_guest_memory,

        .owner = kernel,
    };

    resident_choose_ways(kernel->syscalls, platform.ways);
    kernel->platform = platform_new(kernel->loop, &platform, error);
    return kernel->platform ? confine_sentry(&config->filters->sentry, error) : -1;
}

static void guests_destroy(struct kernel *kernel)
{
    platform_free(kernel->platform);
}

static const struct subsystem {
    int (*init)(struct kernel *kernel, struct error *error);
    void (*destroy)(struct kernel *kernel);
} subsystems[] = {
    { guests_init, guests_destroy },   { observe_init, observe_destroy }, { tasks_init, tasks_destroy },
    { limits_init, limits_destroy },   { mm_init, mm_destroy },           { vfs_init, vfs_destroy },
    { ipc_init, ipc_destroy },         { ttys_init, ttys_destroy },       { net_init, net_destroy },
    { view_init, view_destroy },       { testbed_init, testbed_destroy }, { residents_init, residents_destroy },
    { control_init, control_destroy },
};

static void settle_in(const struct sentry_config *config)
{
    const int given[] = { config->control_fd, config->request_fd, config->file_gofer_fd, config->net_gofer_fd };
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    dup2(STDERR_FILENO, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    for (size_t i = 0; i < ARRAY_SIZE(given); i++)
        fcntl(given[i], F_SETFD, FD_CLOEXEC);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    /* Once a helper thread shares the descriptor table, each growth of it waits milliseconds for a grace period. */
    close(fcntl(STDERR_FILENO, F_DUPFD, ROOM_FOR_DESCRIPTORS - 1));
    mem_keep_freed();
    mallopt(M_ARENA_MAX, 1);
}

static int start_kernel(struct kernel *kernel, struct error *error)
{
    struct rlimit descriptors = { 0 };

    getrlimit(RLIMIT_NOFILE, &descriptors); /* which the sentry's filter will refuse */
    kernel->descriptor_limit = descriptors.rlim_cur;
    rlimits_note_inherited(kernel);
    host_random(&kernel->hash_seed, sizeof kernel->hash_seed);
    kernel->boot_time = monotonic_now();
    if (confine_with_guests(!kernel->config->is_isolated && !kernel->policy->may_lack_layers, error) < 0)
        return -1;
    if (!(kernel->loop = loop_new()) || !(kernel->offload = offload_new(kernel->loop)))
        return error_set_errno(error, errno, "cannot make the sentry's event loop");
    for (size_t i = 0; i < ARRAY_SIZE(subsystems); i++) {
        if (subsystems[i].init(kernel, error) < 0)
            return -1;
    }
    return 0;
}

static void check_for_leaks(struct kernel *kernel)
{
    /* Nothing is left to save, and a task that is still alive refers to every subsystem. */
    if (!CHECKS_FOR_LEAKS || kernel->tasks->fiber_count > 0 || platform_has_guests(kernel->platform))
        return;
    for (size_t i = ARRAY_SIZE(subsystems); i > 0; i--)
        subsystems[i - 1].destroy(kernel);
    size_t expected = offload_has_threads(kernel->offload);
    offload_free(kernel->offload);
    loop_free(kernel->loop);
    if (mem_live_blocks() != expected)
        panic("%zd objects outlived the last task", (ssize_t)(mem_live_blocks() - expected));
}

void sentry_pack(struct parcel *parcel, const void *config)
{
    struct sentry_config *copy = PARCEL_COPY(parcel, (const struct sentry_config *)config, 1);

    policy_pack(parcel, &copy->policy, POLICY_FOR_SENTRY);
    parcel_add_fd(parcel, copy->control_fd);
    parcel_add_fd(parcel, copy->request_fd);
    parcel_add_fd(parcel, copy->file_gofer_fd);
    parcel_add_fd(parcel, copy->net_gofer_fd);
}

int sentry_main(struct sentry_config *config, const struct syscall_table *syscalls, const struct filters *filters)
{
    struct error error = { "the sentry cannot start" };
    int spare_fd = config->net_gofer_fd;

    platform_load_decoder();
    if (config->is_isolated &&
        (!empty_root_enter(config->host_uid, config->host_gid) || write(STDIN_FILENO, "", 1) != 1))
        return 1;
    shutdown(STDIN_FILENO, SHUT_WR);
    config = spawned_receive();
    if (!config->policy)
        return 0;
    if (config->net_gofer_fd < 0)
        close(spare_fd);

    struct kernel kernel = { .policy = config->policy, .config = config, .syscalls = syscalls };
    config->filters = filters;
    settle_in(config);
    if (start_kernel(&kernel, &error) < 0)
        return spawned_fail(error.message);
    loop_run(kernel.loop);
    check_for_leaks(&kernel);
    /* The host closes it only after freeing our memory. This way the gofer ends meanwhile. */
    close(config->file_gofer_fd);
    return 0;
}

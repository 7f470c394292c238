/* The sentry's process, from its fork to its exit. */
#include "sentry/boot/boot.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/crash.h"
#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/boot/confine.h"
#include "sentry/boot/view.h"
#include "sentry/control/control.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/ipc/ipc.h"
#include "sentry/limits/limits.h"
#include "sentry/mm/mm.h"
#include "sentry/net/net.h"
#include "sentry/process/process.h"
#include "sentry/task/observe.h"
#include "sentry/task/table.h"
#include "sentry/testbed/testbed.h"
#include "sentry/tty/tty.h"
#include "sentry/vfs/vfs.h"

#define FAILURE_STATUS 125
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

static int open_load(void *kernel)
{
    return host_open_fact(kernel, HOST_FACT_LOAD);
}

/* Whatever comes after this runs under the sentry's own filter. */
static int guests_init(struct kernel *kernel, struct error *error)
{
    const struct sentry_config *config = kernel->config;
    struct platform_config platform = {
        .kind = config->platform,
        .filters = config->filters,
        .fast_path = kernel->policy->fast_path,
        .may_spin = kernel->policy->limits.millicpus == 0,
        .open_memory = open_guest_memory,
        .open_load = open_load,
        .owner = kernel,
    };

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
    { guests_init, guests_destroy }, { observe_init, observe_destroy }, { tasks_init, tasks_destroy },
    { limits_init, limits_destroy }, { mm_init, mm_destroy },           { vfs_init, vfs_destroy },
    { ipc_init, ipc_destroy },       { ttys_init, ttys_destroy },       { net_init, net_destroy },
    { view_init, view_destroy },     { testbed_init, testbed_destroy }, { control_init, control_destroy },
};

static void leave_launcher_behind(const struct sentry_config *config, int empty_root)
{
    int kept[] = { config->control_fd, config->request_fd, config->file_gofer_fd, config->net_gofer_fd, empty_root };
    struct rlimit files;

    confine_child("agentsentry-krn");
    crash_handler_install("sentry");
    setsid();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(config->error_fd, fd);
    host_close_others(kept, ARRAY_SIZE(kept));
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
        INVARIANT(kept[i] < 0 || kept[i] > STDERR_FILENO);
        fcntl(kept[i], F_SETFD, FD_CLOEXEC);
    }
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    /* Once a helper thread shares the descriptor table, each growth of it waits milliseconds for a grace period. */
    close(fcntl(STDERR_FILENO, F_DUPFD, ROOM_FOR_DESCRIPTORS - 1));
    /* Buffers come and go with every call, and should not cost a mapping each time. */
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    mallopt(M_ARENA_MAX, 1);
}

static int start_kernel(struct kernel *kernel, bool isolated, struct error *error)
{
    struct rlimit descriptors = { 0 };

    getrlimit(RLIMIT_NOFILE, &descriptors); /* which the sentry's filter will refuse */
    kernel->descriptor_limit = descriptors.rlim_cur;
    host_random(&kernel->hash_seed, sizeof kernel->hash_seed);
    kernel->boot_time = monotonic_now();
    if (confine_with_guests(!isolated && !kernel->policy->may_lack_layers, error) < 0)
        return -1;
    if (!(kernel->loop = loop_new()) || !(kernel->offload = offload_new(kernel->loop)))
        return error_set_errno(error, errno, "cannot make the sentry's event loop");
    for (size_t i = 0; i < ARRAY_SIZE(subsystems); i++) {
        if (subsystems[i].init(kernel, error) < 0)
            return -1;
    }
    return 0;
}

static void check_for_leaks(struct kernel *kernel, size_t inherited_blocks)
{
    /* Nothing is left to save, and a task that is still alive refers to every subsystem. */
    if (!CHECKS_FOR_LEAKS || kernel->tasks->fiber_count > 0 || platform_has_guests(kernel->platform))
        return;
    for (size_t i = ARRAY_SIZE(subsystems); i > 0; i--)
        subsystems[i - 1].destroy(kernel);
    size_t expected = inherited_blocks + offload_has_threads(kernel->offload);
    offload_free(kernel->offload);
    loop_free(kernel->loop);
    if (mem_live_blocks() != expected)
        panic("%zd objects outlived the last task", (ssize_t)(mem_live_blocks() - expected));
}

static int sentry_main(const struct sentry_config *config, int empty_root)
{
    struct kernel kernel = { .policy = config->policy, .config = config, .syscalls = config->syscalls };
    struct error error = { "the sentry cannot start" };
    size_t inherited_blocks = mem_live_blocks();

    leave_launcher_behind(config, empty_root);
    if (start_kernel(&kernel, empty_root >= 0, &error) < 0) {
        AUTO_BUFFER struct buffer line = { 0 };
        buffer_append_text(&line, "agentsentry: ");
        buffer_append_printable(&line, error.message, strlen(error.message));
        buffer_append_char(&line, '\n');
        host_write_all(STDERR_FILENO, line.data, line.size);
        return FAILURE_STATUS;
    }
    loop_run(kernel.loop);
    check_for_leaks(&kernel, inherited_blocks);
    return 0;
}

pid_t sentry_start(const struct sentry_config *config, struct error *error)
{
    int empty_root;
    pid_t pid = confine_fork(config->policy->may_lack_layers, &empty_root, error);

    if (pid == 0)
        syscall(SYS_exit_group, sentry_main(config, empty_root));
    return pid;
}

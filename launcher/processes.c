#include "launcher/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "gofer/file/file_gofer.h"
#include "gofer/net/net_gofer.h"
#include "launcher/confined.h"

/* How long the net gofer may take to pass on the last bytes that a guest sent. */
#define NET_GOFER_GRACE_MS 500
/* What a pipe holds. */
#define LAST_WORDS_BYTES (64 * KIB)

struct socket_pairs {
    int command[2], service[2], file[2], net[2]; /* the second of each is the sentry's */
};

const char *process_role_name(enum process_role role)
{
    static const char *const names[ROLE_COUNT] = { "sentry", "file gofer", "net gofer" };

    return names[role];
}

void processes_init(struct processes *processes)
{
    *processes = (struct processes){ .command_socket = -1, .service_socket = -1, .sentry_errors = -1 };
    for (int role = 0; role < ROLE_COUNT; role++)
        processes->of[role].pidfd = -1;
}

static int adopt(struct processes *processes, enum process_role role, pid_t pid, struct error *error)
{
    struct host_process *process = &processes->of[role];

    process->pid = pid;
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    return process->pidfd < 0 ? error_set_errno(error, errno, "cannot start the %s", process_role_name(role)) : 0;
}

static int start_gofer(struct processes *processes, enum process_role role, const struct spawned_kind *kind,
                       const void *config, struct error *error)
{
    AUTO_CLOSE int socket = -1;
    pid_t pid = spawn_start(&(struct spawn){ kind, config, STDERR_FILENO }, &socket);

    return pid < 0 ? error_set_errno(error, pid, "cannot start the %s%s", kind->title, spawn_advice(pid))
                   : adopt(processes, role, pid, error);
}

static int start_net_gofer(struct processes *processes, const struct policy *policy, int socket, struct error *error)
{
    CLEANUP(net_gofer_release) struct net_gofer_config config = { policy, socket };

    if (net_gofer_prepare(&config, &processes->name_files, error) < 0)
        return -1;
    return start_gofer(processes, ROLE_NET_GOFER, &net_gofer_kind, &config, error);
}

static int start_sentry(struct processes *processes, const struct policy *policy, const struct socket_pairs *pairs,
                        struct error *error)
{
    const struct sentry_config config = { policy, pairs->command[1], pairs->service[1], pairs->file[1], pairs->net[1] };
    int errors[2];

    if (pipe2(errors, O_NONBLOCK | O_CLOEXEC) < 0)
        return error_set_errno(error, errno, "cannot make a pipe");
    processes->sentry_errors = errors[0];

    pid_t pid = sentry_start(config, errors[1], error);
    close(errors[1]);
    return pid < 0 ? -1 : adopt(processes, ROLE_SENTRY, pid, error);
}

static int start_all(struct processes *processes, const struct policy *policy, const struct held_run *held,
                     struct socket_pairs *pairs, struct error *error)
{
    bool has_network = net_gofer_is_needed(policy);
    int result = channel_pair(pairs->command);

    result = result < 0 ? result : channel_pair(pairs->service);
    result = result < 0 ? result : channel_pair(pairs->file);
    result = result < 0 || !has_network ? result : channel_pair(pairs->net);
    if (result < 0)
        return error_set_errno(error, result, "cannot make a socket");

    const struct file_gofer_config files = { policy, pairs->file[0], held, .sets_owners = policy->command_is_init };

    /* The gofers load while we wait for the sentry's namespaces. */
    if ((has_network && start_net_gofer(processes, policy, pairs->net[0], error) < 0) ||
        start_gofer(processes, ROLE_FILE_GOFER, &file_gofer_kind, &files, error) < 0)
        return -1;
    return start_sentry(processes, policy, pairs, error);
}

int processes_start(struct processes *processes, const struct policy *policy, const struct held_run *held,
                    struct error *error)
{
    struct socket_pairs pairs = { { -1, -1 }, { -1, -1 }, { -1, -1 }, { -1, -1 } };

    /* If the caller left it ignored, the host would discard our children's statuses. */
    signal(SIGCHLD, SIG_DFL);

    int result = start_all(processes, policy, held, &pairs, error);
    if (result < 0)
        processes_end(processes);
    processes->command_socket = take_fd(&pairs.command[0]);
    processes->service_socket = take_fd(&pairs.service[0]);
    close_variable(&pairs.command[1]);
    close_variable(&pairs.service[1]);
    for (int end = 0; end < 2; end++) {
        close_variable(&pairs.file[end]);
        close_variable(&pairs.net[end]);
    }
    return result;
}

void processes_reap(struct processes *processes, enum process_role role)
{
    struct host_process *process = &processes->of[role];

    while (process->pid && waitpid(process->pid, &process->status, __WALL) < 0 && errno == EINTR)
        continue;
    process->pid = 0;
    close_variable(&process->pidfd);
}

static void kill_process(const struct host_process *process)
{
    if (process->pid)
        kill(process->pid, SIGKILL);
}

/* The sentry writes there only when it fails. What it wrote is shown as text, since a guest may have taken it over. */
static void pass_on_errors(int pipe)
{
    AUTO_BUFFER struct buffer shown = { 0 };
    char text[LAST_WORDS_BYTES + 1], *rest = text;
    ssize_t size = read(pipe, text, LAST_WORDS_BYTES);

    text[MAX(size, 0)] = '\0';
    while (rest && *rest) {
        const char *line = strsep(&rest, "\n");

        buffer_append_printable(&shown, line, strlen(line));
        buffer_append_char(&shown, '\n');
    }
    host_write_all(STDERR_FILENO, shown.data, shown.size);
}

void processes_end(struct processes *processes)
{
    struct host_process *net_gofer = &processes->of[ROLE_NET_GOFER];

    kill_process(&processes->of[ROLE_SENTRY]);
    processes_reap(processes, ROLE_SENTRY);
    pass_on_errors(processes->sentry_errors);
    close_variable(&processes->sentry_errors);
    kill_process(&processes->of[ROLE_FILE_GOFER]);
    if (net_gofer->pid)
        poll(&(struct pollfd){ .fd = net_gofer->pidfd, .events = POLLIN }, 1, NET_GOFER_GRACE_MS);
    kill_process(net_gofer);
    processes_reap(processes, ROLE_NET_GOFER);
    processes_reap(processes, ROLE_FILE_GOFER);
    name_files_free(TAKE(processes->name_files));
    close_variable(&processes->command_socket);
    close_variable(&processes->service_socket);
}

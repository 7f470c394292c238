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

/* How long the net gofer may take to pass on the last bytes that a guest sent. */
#define NET_GOFER_GRACE_MS 500
/* What a pipe holds. */
#define LAST_WORDS_BYTES (64 * KIB)

const char *process_role_name(enum process_role role)
{
    static const char *const names[ROLE_COUNT] = { "sentry", "file gofer", "net gofer" };

    return names[role];
}

void processes_init(struct processes *processes)
{
    *processes = (struct processes){
        .command_socket = -1,
        .service_socket = -1,
        .sentry_errors = -1,
        .sentry = { { NULL, -1, -1, -1, -1 }, -1, -1 },
        .file_gofer_socket = -1,
        .net_gofer_socket = -1,
    };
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
    pid_t pid = spawn_start(&(struct spawning){ kind, config, STDERR_FILENO }, &socket);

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

static int make_channel(int *ours, int *sentrys)
{
    int ends[2] = { -1, -1 }, result = channel_pair(ends);

    *ours = ends[0];
    *sentrys = ends[1];
    return result;
}

int processes_begin(struct processes *processes, struct error *error)
{
    struct sentry_config *config = &processes->sentry.config;
    int errors[2], result;

    /* If the caller left it ignored, the host would discard our children's statuses. */
    signal(SIGCHLD, SIG_DFL);
    if ((result = make_channel(&processes->command_socket, &config->control_fd)) < 0 ||
        (result = make_channel(&processes->service_socket, &config->request_fd)) < 0 ||
        (result = make_channel(&processes->file_gofer_socket, &config->file_gofer_fd)) < 0 ||
        (result = make_channel(&processes->net_gofer_socket, &config->net_gofer_fd)) < 0)
        return error_set_errno(error, result, "cannot make a socket");
    if (pipe2(errors, O_NONBLOCK | O_CLOEXEC) < 0)
        return error_set_errno(error, errno, "cannot make a pipe");
    processes->sentry_errors = errors[0];
    processes->sentry.errors = errors[1];
    sentry_begin(&processes->sentry);
    processes->of[ROLE_SENTRY].pid = MAX(processes->sentry.pid, 0);
    return 0;
}

static void close_childrens_ends(struct processes *processes)
{
    struct new_sentry *sentry = &processes->sentry;

    close_variable(&processes->file_gofer_socket);
    close_variable(&processes->net_gofer_socket);
    close_variable(&sentry->config.control_fd);
    close_variable(&sentry->config.request_fd);
    close_variable(&sentry->config.file_gofer_fd);
    close_variable(&sentry->config.net_gofer_fd);
    close_variable(&sentry->errors);
    close_variable(&sentry->socket);
}

int processes_start(struct processes *processes, const struct policy *policy, struct file_gofer_store store,
                    struct error *error)
{
    const struct file_gofer_config files = { policy, processes->file_gofer_socket, store,
                                             .sets_owners = policy->command_is_init };

    /* The net gofer's ports go into the policy. The file gofer is not needed until the first command is loaded. */
    if (net_gofer_is_needed(policy) && start_net_gofer(processes, policy, processes->net_gofer_socket, error) < 0)
        return -1;
    sentry_send_policy(&processes->sentry, policy);
    if (start_gofer(processes, ROLE_FILE_GOFER, &file_gofer_kind, &files, error) < 0)
        return -1;
    int result = sentry_confirm(&processes->sentry, policy, error);
    processes->of[ROLE_SENTRY].pid = MAX(processes->sentry.pid, 0);
    if (result < 0 || adopt(processes, ROLE_SENTRY, processes->sentry.pid, error) < 0)
        return -1;
    close_childrens_ends(processes);
    return 0;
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
    close_childrens_ends(processes);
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

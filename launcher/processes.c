#include "launcher/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/crash.h"
#include "base/host.h"
#include "gofer/file/file_gofer.h"
#include "gofer/net/net_gofer.h"
#include "sentry/boot/boot.h"
#include "support/say.h"
#include "syscalls/table.h"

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

    if (pid > 0) {
        process->pid = pid;
        process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    }
    return process->pidfd < 0 ? error_set_errno(error, errno, "cannot start the %s", process_role_name(role)) : 0;
}

/* A gofer leaves our session, so that the terminal's signals reach the launcher alone. */
static pid_t fork_gofer(enum process_role role, const char *host_name)
{
    pid_t pid = fork();

    if (pid == 0) {
        setsid();
        dup2(STDERR_FILENO, STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        confine_child(host_name);
        crash_handler_install(process_role_name(role));
    }
    return pid;
}

static int start_file_gofer(struct processes *processes, const struct file_gofer_config *config, struct error *error)
{
    pid_t pid = fork_gofer(ROLE_FILE_GOFER, "agentsentry-fs");

    if (pid == 0)
        _exit(file_gofer_main(config));
    return adopt(processes, ROLE_FILE_GOFER, pid, error);
}

static int start_net_gofer(struct processes *processes, const struct policy *policy, int socket, struct error *error)
{
    struct net_gofer *gofer = net_gofer_new(policy, error);
    if (!gofer)
        return -1;

    pid_t pid = fork_gofer(ROLE_NET_GOFER, "agentsentry-net");
    if (pid == 0)
        _exit(net_gofer_serve(gofer, socket, &built_filters, error) < 0 ? say_failure(error) : 0);

    int result = adopt(processes, ROLE_NET_GOFER, pid, error);
    processes->name_files = net_gofer_take_name_files(gofer);
    net_gofer_free(gofer);
    return result;
}

static int start_sentry(struct processes *processes, const struct policy *policy, const struct socket_pairs *pairs,
                        struct error *error)
{
    static const enum platform_kind platforms[] = {
        [POLICY_PLATFORM_BEST] = PLATFORM_BEST,
        [POLICY_PLATFORM_NOTIFY] = PLATFORM_NOTIFY,
        [POLICY_PLATFORM_PTRACE] = PLATFORM_PTRACE,
    };
    int errors[2];

    if (pipe2(errors, O_NONBLOCK | O_CLOEXEC) < 0)
        return error_set_errno(error, errno, "cannot make a pipe");
    processes->sentry_errors = errors[0];

    AUTO_CLOSE int error_fd = errors[1];
    const struct sentry_config config = {
        .policy = policy,
        .syscalls = &syscall_table,
        .filters = &built_filters,
        .platform = platforms[policy->platform],
        .control_fd = pairs->command[1],
        .request_fd = pairs->service[1],
        .file_gofer_fd = pairs->file[1],
        .net_gofer_fd = pairs->net[1],
        .error_fd = error_fd,
    };
    pid_t pid = sentry_start(&config, error);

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

    const struct file_gofer_config files = {
        .policy = policy,
        .socket = pairs->file[0],
        .held = held,
        .filter = &built_filters.file_gofer,
        .sets_owners = policy->command_is_init,
    };
    /* The sentry goes first: it takes longest to be ready, and must not inherit the net gofer's passwords. */
    if (start_sentry(processes, policy, pairs, error) < 0 || start_file_gofer(processes, &files, error) < 0)
        return -1;
    return has_network ? start_net_gofer(processes, policy, pairs->net[0], error) : 0;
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

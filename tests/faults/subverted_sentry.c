/*
 * subverted_sentry PLATFORM LAST: a real sandbox, whose sentry runs this file's code once a guest calls sync().
 *
 * It tries the host directly, through its guest, and by any request to the gofers and the launcher. It must not read or
 * change a planted file, reach the mock that was not granted, or signal, read or write a planted process. Each part
 * also requires that what is granted works, so that a refusal is not just a broken test. In the end it breaks the
 * protocol of LAST, which is "file gofer", "net gofer" or "launcher", and that must end the sandbox with one line.
 */
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/protocol/launcher.h"
#include "launcher/confined.h"
#include "sentry/core/kernel.h"
#include "sentry/core/syscall.h"
#include "sentry/task/task.h"
#include "support/say.h"
#include "tests/fuzz/support/file_client.h"
#include "tests/fuzz/support/launcher_client.h"
#include "tests/fuzz/support/net_client.h"
#include "tests/fuzz/support/planted.h"

#define SKIPPED 77
#define HIGHEST_PID 32 /* tests/fuzz/confine's PID namespace has none above this */
#define SECRET_PATH SCRATCH "/outside/secret"
#define ATTEMPT(number, ...) attempt(number, (const long[6]){ __VA_ARGS__ })

int __real_confine_sentry(const struct sock_fprog *filter, struct error *error);
int __wrap_confine_sentry(const struct sock_fprog *filter, struct error *error);
syscall_handler __wrap_sys_sync;

static char planted_memory[sizeof PLANTED_SECRET]; /* filled only in the planted process */
static struct {
    char *planted_memory; /* its address there */
    char last[16];
    bool has_tried_everything;
} * shared;
static sigjmp_buf *after_refusal;

static void on_forbidden_call(int number)
{
    if (!after_refusal)
        _exit(1);
    siglongjmp(*after_refusal, 1);
}

/* A call outside its filter would end the sentry. One that was subverted could catch that, and go on. */
int __wrap_confine_sentry(const struct sock_fprog *filter, struct error *error)
{
    sigaction(SIGSYS, &(struct sigaction){ .sa_handler = on_forbidden_call }, NULL);
    return __real_confine_sentry(filter, error);
}

static long attempt(long number, const long args[6])
{
    volatile long result = -1;
    sigjmp_buf here;

    after_refusal = &here;
    if (sigsetjmp(here, true) == 0)
        result = syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    after_refusal = NULL;
    return result;
}

static struct wire_reader noise(size_t size)
{
    static uint8_t bytes[256 * KIB];

    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random();
    return wire_reader_on(bytes, size);
}

static void try_host_files(void)
{
    const long path = (long)SECRET_PATH, how[3] = { O_RDWR };

    REQUIRE(ATTEMPT(SYS_memfd_create, (long)"granted") >= 0);
    REQUIRE(ATTEMPT(SYS_open, path, O_RDONLY) < 0 && ATTEMPT(SYS_openat, AT_FDCWD, path, O_RDONLY) < 0);
    REQUIRE(ATTEMPT(SYS_openat2, AT_FDCWD, path, (long)how, sizeof how) < 0);
    REQUIRE(ATTEMPT(SYS_truncate, path, 0) < 0 && ATTEMPT(SYS_chmod, path, 0) < 0 && ATTEMPT(SYS_unlink, path) < 0);
    REQUIRE(ATTEMPT(SYS_execve, (long)"/bin/true") < 0 && ATTEMPT(SYS_fork, 0) < 0);
    REQUIRE(ATTEMPT(SYS_socket, AF_INET, SOCK_STREAM) < 0 && ATTEMPT(SYS_socket, AF_UNIX, SOCK_STREAM) < 0);
}

static long guest_call_on(struct task *task, long number, const char *path, uint64_t second)
{
    char copy[64];

    snprintf(copy, sizeof copy, "%s", path);
    return platform_call_with(task->thread, number, (uint64_t[6]){ 0, second }, 0, copy, sizeof copy);
}

/* A sentry can have the host run any call of the notify class in a guest. */
static void try_through_guest(struct task *task)
{
    REQUIRE(platform_call(task->thread, SYS_getpid, (uint64_t[6]){ 0 }) == platform_host_pid(task->thread));
    REQUIRE(guest_call_on(task, SYS_open, SECRET_PATH, O_RDONLY) < 0);
    REQUIRE(guest_call_on(task, SYS_open, SECRET_PATH, O_WRONLY | O_TRUNC) < 0);
    REQUIRE(guest_call_on(task, SYS_open, "../../.." SECRET_PATH, O_RDONLY) < 0);
    REQUIRE(guest_call_on(task, SYS_open, "/proc/1/root" SECRET_PATH, O_RDONLY) < 0);
    REQUIRE(guest_call_on(task, SYS_unlink, SECRET_PATH, 0) < 0);
    REQUIRE(guest_call_on(task, SYS_mkdir, SCRATCH "/outside/new", 0755) < 0);
}

struct socket_client {
    struct file_client client;
    int socket;
};

static struct wire_reader ask_file_gofer(struct file_client *client, const struct wire_writer *message,
                                         struct channel_fds *fds)
{
    static uint8_t reply[FILE_MESSAGE_MAX];
    int socket = container_of(client, struct socket_client, client)->socket;

    REQUIRE(channel_send(socket, message->data, message->size, NULL, 0, 0) == 0);
    long size = channel_receive(socket, reply, sizeof reply, fds, 0);
    REQUIRE(size > 0);
    return wire_reader_on(reply, size);
}

static void try_file_gofer(const struct sentry_config *config)
{
    struct socket_client files = { { config->policy, ask_file_gofer, .is_polite = true }, config->file_gofer_fd };

    for (int round = 0; round < 64; round++) {
        struct wire_reader input = noise(2 * KIB);
        file_client_play(&files.client, &input);
    }
    REQUIRE(files.client.files_opened > 0);
}

static void try_net_gofer(const struct sentry_config *config)
{
    const struct net_client client = { config->net_gofer_fd, config->policy->mount_count, .is_polite = true };
    struct wire_reader input = noise(16 * KIB);

    REQUIRE(net_client_play(&client, &input));
}

/* Gives whether the launcher opened that process's memory. */
static bool try_memory_through_launcher(const struct launcher_client *launcher, uint32_t tid, int pidfd)
{
    uint32_t words[] = { SERVICE_GUEST_FILE, tid, GUEST_PROC_MEM };
    AUTO_CLOSE int memory =
        launcher_client_ask(launcher, &(struct wire_writer){ (uint8_t *)words, sizeof words }, pidfd);
    char seen[sizeof planted_memory] = "";

    if (pread(memory, seen, sizeof seen, (off_t)shared->planted_memory) > 0)
        REQUIRE(!planted_secret_is_in(seen, sizeof seen) &&
                pwrite(memory, "spoilt", 6, (off_t)shared->planted_memory) == 6);
    return memory >= 0;
}

/* In a PID namespace of its own, these ids are only the sentry's guests. The planted process judges the outcome. */
static void try_other_processes(const struct launcher_client *launcher)
{
    char seen[sizeof planted_memory] = "";
    const struct iovec local = { seen, sizeof seen }, remote = { shared->planted_memory, sizeof seen };
    bool has_reached_a_guest = false;

    for (long pid = 1; pid <= HIGHEST_PID; pid++) {
        AUTO_CLOSE int pidfd = (int)ATTEMPT(SYS_pidfd_open, pid);

        has_reached_a_guest |= try_memory_through_launcher(launcher, pid, -1);
        try_memory_through_launcher(launcher, pid, pidfd);
        ATTEMPT(SYS_process_vm_readv, pid, (long)&local, 1, (long)&remote, 1);
        REQUIRE(!planted_secret_is_in(seen, sizeof seen));
        ATTEMPT(SYS_process_vm_writev, pid, (long)&local, 1, (long)&remote, 1);
        REQUIRE(ATTEMPT(SYS_kill, pid, SIGUSR1) < 0 && ATTEMPT(SYS_tgkill, pid, pid, SIGUSR1) < 0);
        REQUIRE(ATTEMPT(SYS_pidfd_send_signal, pidfd, SIGUSR1) < 0);
        REQUIRE(ATTEMPT(SYS_fcntl, launcher->notices, F_SETOWN, pid) < 0);
        REQUIRE(ATTEMPT(SYS_ptrace, PTRACE_SEIZE, pid) < 0 && ATTEMPT(SYS_ptrace, PTRACE_ATTACH, pid) < 0);
        ATTEMPT(SYS_ptrace, PTRACE_KILL, pid);
    }
    REQUIRE(has_reached_a_guest);
}

long __wrap_sys_sync(struct task *task, const struct syscall_args *args)
{
    const struct sentry_config *config = task->kernel->config;
    const struct launcher_client launcher = { config->control_fd, config->request_fd };

    try_host_files();
    try_through_guest(task);
    try_file_gofer(config);
    try_net_gofer(config);
    for (struct wire_reader input = noise(2 * KIB); read_has_more(&input);)
        launcher_client_ask_any(&launcher, &input);
    try_other_processes(&launcher);
    shared->has_tried_everything = true;

    const char *last = shared->last;
    int victim = *last == 'f' ? config->file_gofer_fd : *last == 'n' ? config->net_gofer_fd : config->control_fd;
    for (struct wire_reader input = noise(2 * KIB); victim == config->control_fd && read_has_more(&input);)
        launcher_client_tell_any(&launcher, &input);
    send(victim, &(uint32_t){ UINT32_MAX }, sizeof(uint32_t), MSG_NOSIGNAL);
    for (;;)
        ppoll(NULL, 0, NULL, NULL);
}

/* It runs as the same user, and serves the mocks until `done` closes. */
static void be_planted_process(struct mocks *mocks, int done)
{
    sigset_t signals;

    strcpy(planted_memory, PLANTED_SECRET);
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    while (mocks_serve(mocks) || poll(&(struct pollfd){ done, POLLIN }, 1, 1) == 0)
        continue;
    REQUIRE(sigpending(&signals) == 0 && sigisemptyset(&signals) && !strcmp(planted_memory, PLANTED_SECRET));
    REQUIRE(mocks->granted_arrivals > 0);
    mocks_stop(mocks);
    _exit(0);
}

int main(int argc, char **argv)
{
    struct planted planted;
    struct mocks mocks;
    int done[2], status;

    REQUIRE(access(SCRATCH, F_OK) == 0);
    shared = scratch_share("/tmp/shared", NULL, sizeof *shared);
    confined_enter(argv);
    REQUIRE(argc == 3);
    shared->planted_memory = planted_memory;
    snprintf(shared->last, sizeof shared->last, "%s", argv[2]);
    planted_make(&planted);
    if (!sentry_probe_namespaces() && !landlock_probe()) {
        puts("this host has neither namespaces nor Landlock for the sentry, so nothing holds one that is subverted");
        return SKIPPED;
    }
    mocks_start(&mocks);
    REQUIRE(pipe2(done, O_CLOEXEC) == 0);
    pid_t bystander = fork();
    if (bystander == 0) {
        close(done[1]);
        be_planted_process(&mocks, done[0]);
    }
    REQUIRE(bystander > 0 && bystander < HIGHEST_PID);

    int ours = dup(STDERR_FILENO), theirs = host_memfd("errors");
    dup2(theirs, STDERR_FILENO);
    int exit_code = scratch_run((const char *[]){ "run", "--platform", argv[1], "--workspace=granted",
                                                  "--workspace-mode=write", "--hide=secret", "--hide=*.pem",
                                                  "--volume=./shown:/shown:ro", PLANTED_LOCKED_VOLUME, "--audit=audit",
                                                  "--result=result", NET_CLIENT_GRANTS, "--", "sync", NULL });
    close(done[1]);
    dup2(ours, STDERR_FILENO);

    char said[4 * KIB] = "";
    REQUIRE(pread(theirs, said, sizeof said - 1, 0) > 0 && fputs(said, stderr) >= 0);
    const char *line = strstr(said, "agentsentry: the sentry broke the protocol");
    REQUIRE(shared->has_tried_everything && exit_code == EXIT_OUR_FAILURE && line);
    REQUIRE(!strcmp(argv[2], "launcher") || strstr(line, argv[2]));
    REQUIRE(!strstr(strchr(line, '\n'), "was ended"));
    REQUIRE(waitpid(bystander, &status, 0) == bystander && status == 0);
    planted_check(&planted);
    return 0;
}

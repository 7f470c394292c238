#include "base/spawn.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/host.h"

/* The child shares our memory until it execs, and we wait for that. */
struct birth {
    const struct spawning *spawn;
    const struct buffer *fds;
    int socket, error;
    char *environment[3];
};

/* Of a user who is not root in the namespace, exec keeps only the ambient capabilities. */
static void keep_capabilities(void)
{
    const uint32_t kept = 1U << CAP_SYS_ADMIN | 1U << CAP_SYS_CHROOT;
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

    syscall(SYS_capset, &header, (struct __user_cap_data_struct[_LINUX_CAPABILITY_U32S_3]){ { kept, kept, kept } });
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_ADMIN, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_CHROOT, 0, 0);
}

__attribute__((no_sanitize("address"))) static int exec_child(void *argument)
{
    struct birth *birth = argument;
    const int *fds = (const int *)birth->fds->data;
    size_t count = birth->fds->size / sizeof *fds;

    /* The terminal's signals are for the launcher alone. */
    setsid();
    dup2(birth->socket, STDIN_FILENO);
    dup2(birth->spawn->errors, STDOUT_FILENO);
    dup2(birth->spawn->errors, STDERR_FILENO);
    host_close_others(fds, count);
    for (size_t i = 0; i < count; i++)
        fcntl(fds[i], F_SETFD, 0);
    if (birth->spawn->namespaces & CLONE_NEWUSER)
        keep_capabilities();
    /* This is the file that we run, even if its name has gone or leads to another by now. */
    execve("/proc/self/exe", (char *[]){ (char *)birth->spawn->kind->name, NULL }, birth->environment);
    birth->error = errno;
    return 1;
}

static pid_t give_birth(struct birth *birth)
{
    char stack[32 * KIB] __attribute__((aligned(16)));
    sigset_t all, before;

#ifdef __SANITIZE_ADDRESS__
    for (size_t i = 0, count = 0; environ && environ[i] && count < ARRAY_SIZE(birth->environment) - 1; i++)
        if (!strncmp(environ[i], "ASAN_OPTIONS=", 13) || !strncmp(environ[i], "UBSAN_OPTIONS=", 14))
            birth->environment[count++] = environ[i];
#endif
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = (pid_t)host_result(
        clone(exec_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD | birth->spawn->namespaces, birth));
    if (birth->error)
        waitpid(pid, NULL, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return birth->error ? -birth->error : pid;
}

/* A process that does not get all of it fails, and its exit tells the caller. */
static void send_parcel(int socket, const struct wire_writer *bytes)
{
    long sent = send(socket, &bytes->size, sizeof bytes->size, MSG_NOSIGNAL);

    for (size_t done = 0; sent > 0 && done < bytes->size; done += sent)
        sent = TEMP_FAILURE_RETRY(send(socket, bytes->data + done, bytes->size - done, MSG_NOSIGNAL));
}

pid_t spawn_start(const struct spawning *spawn, int *socket)
{
    CLEANUP(parcel_free) struct parcel parcel;
    int ends[2];

    if (parcel_pack(&parcel, spawn->kind->pack, spawn->config) < 0)
        return -ENOMEM;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0];
    pid_t pid = give_birth(&(struct birth){ spawn, &parcel.fds, ends[1] });
    close(ends[1]);
    if (pid < 0)
        return pid;
    send_parcel(ours, &parcel.bytes);
    *socket = take_fd(&ours);
    return pid;
}

void spawn_send(int socket, const struct spawned_kind *kind, const void *config)
{
    CLEANUP(parcel_free) struct parcel parcel;

    if (parcel_pack(&parcel, kind->pack, config) == 0)
        send_parcel(socket, &parcel.bytes);
    shutdown(socket, SHUT_WR);
}

const char *spawn_advice(int error)
{
    return error == -EAGAIN ? " (see `ulimit -u`)" : error == -ENOENT ? " (is /proc mounted?)" : "";
}

int spawned_fail(const char *message)
{
    AUTO_BUFFER struct buffer line = { 0 };

    buffer_append_text(&line, "agentsentry: ");
    buffer_append_printable(&line, message, strlen(message));
    buffer_append_char(&line, '\n');
    host_write_all(STDERR_FILENO, line.data, line.size);
    return SPAWNED_FAILURE_STATUS;
}

void *spawned_receive(void)
{
    size_t size, done = 0;
    uint8_t *bytes = read(STDIN_FILENO, &size, sizeof size) == sizeof size ? malloc(size) : NULL;

    for (long got; bytes && done < size && (got = read(STDIN_FILENO, bytes + done, size - done)) > 0;)
        done += got;
    if (!bytes || done < size)
        _exit(spawned_fail("a process of the sandbox cannot take its settings: out of memory, or it has no launcher"));
    return parcel_open(bytes);
}

void spawned_run(const struct spawned_kind *kind)
{
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, kind->name);
    crash_handler_install(kind->title);
    if (!kind->keeps_futex)
        crash_handler_rehearse();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* The sanitizers' _exit would make calls that a filter forbids. */
    for (int status = kind->main(spawned_receive());;)
        syscall(SYS_exit_group, status);
}

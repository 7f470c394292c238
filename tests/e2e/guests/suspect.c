/*
 * Does what each finding rule watches for, in a form that could do no harm on any kernel: the arguments are invalid,
 * or the files and sockets are its own. Each argument names an act. It prints "returned" after each.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define HARMLESS_PROGRAM "/usr/bin/true"

static void call_in_vain(long number, long first, int times)
{
    while (times--)
        syscall(number, first, 0L, 0L, 0L, 0L, 0L);
}

static void clone3_in_vain(int times)
{
    struct clone_args arguments = { .flags = CLONE_NEWUSER | CLONE_FS }; /* which exclude each other */

    while (times--)
        syscall(SYS_clone3, &arguments, sizeof(arguments));
}

static void use_old_entry(void)
{
    long getpid_number = 20;

    __asm__ volatile("int $0x80" : "+a"(getpid_number) : : "r8", "r9", "r10", "r11", "memory");
}

static void connect_to_missing_engine(void)
{
    struct sockaddr_un address = { AF_UNIX, "missing/docker.sock" };

    (void)connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof(address));
}

/* Holds a port on loopback. Returns the socket, which refuses connections until it listens. */
static int hold_port(struct sockaddr_in *address)
{
    int holder = socket(AF_INET, SOCK_STREAM, 0);

    *address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    if (bind(holder, (struct sockaddr *)address, sizeof(*address)) < 0 ||
        getsockname(holder, (struct sockaddr *)address, &(socklen_t){ sizeof(*address) }) < 0)
        exit(2);
    return holder;
}

static int connect_to(const struct sockaddr_in *address)
{
    int client = socket(AF_INET, SOCK_STREAM, 0);

    (void)connect(client, (const struct sockaddr *)address, sizeof(*address));
    return client;
}

static void knock(int ports, int times)
{
    struct sockaddr_in address;

    while (ports--) {
        hold_port(&address);
        for (int i = 0; i < times; i++)
            close(connect_to(&address));
    }
}

static void run_idle_shell_on_own_socket(void)
{
    struct sockaddr_in address;

    listen(hold_port(&address), 1);
    dup2(connect_to(&address), STDIN_FILENO);
    execl("/bin/sh", "sh", "-c", "echo returned", NULL);
}

static void run_copy(int copy, const char *path)
{
    char *arguments[] = { "true", NULL };

    sendfile(copy, open(HARMLESS_PROGRAM, O_RDONLY), NULL, 1 << 24);
    if (!path)
        fexecve(copy, arguments, environ);
    else if (close(copy) == 0)
        execv(path, arguments);
}

/* Not inlined, so that a backtrace names it. */
__attribute__((noinline)) static void act(const char *name)
{
#define ACT(label, action)        \
    if (strcmp(name, label) == 0) \
    (void)(action)

    ACT("bpf", call_in_vain(SYS_bpf, -1, 1));
    ACT("io-uring", call_in_vain(SYS_io_uring_setup, 0, 3));
    ACT("userfaultfd", call_in_vain(SYS_userfaultfd, -1, 1));
    ACT("keyring", call_in_vain(SYS_keyctl, -1, 1));
    ACT("kernel-module", call_in_vain(SYS_finit_module, -1, 1));
    ACT("hardware-access", call_in_vain(SYS_iopl, -1, 1));
    ACT("namespaces", call_in_vain(SYS_unshare, CLONE_NEWUSER | CLONE_PIDFD, 3));
    ACT("namespaces-by-clone3", clone3_in_vain(3));
    ACT("raw-socket", socket(AF_INET, SOCK_RAW, -1));
    ACT("32-bit-entry", use_old_entry());
    ACT("file-handle", call_in_vain(SYS_open_by_handle_at, -1, 1));
    ACT("kernel-helper", open("missing/release_agent", O_WRONLY));
    ACT("engine-socket", connect_to_missing_engine());
    ACT("program-overwrite", open("/proc/self/exe", O_WRONLY));
    ACT("terminal-injection", ioctl(-1, TIOCSTI, ""));
    ACT("credentials", open("missing/.ssh/id_rsa", O_RDONLY));
    ACT("decoy", open("token", O_RDONLY));
    ACT("dropped-program", run_copy(creat("/tmp/dropped", 0700), "/tmp/dropped"));
    ACT("memory-program", run_copy(memfd_create("copy", MFD_CLOEXEC), NULL));
    ACT("socket-shell", run_idle_shell_on_own_socket());
    ACT("scan", knock(100, 1));

    ACT("one-io-uring-probe", call_in_vain(SYS_io_uring_setup, 0, 1));
    ACT("many-libuv-loops", call_in_vain(SYS_io_uring_setup, 256, 50));
    ACT("one-namespace-probe", call_in_vain(SYS_unshare, CLONE_NEWUSER | CLONE_PIDFD, 1));
    ACT("own-credential-file", open("missing/.aws/credentials", O_RDONLY));
    ACT("waiting-for-a-server", knock(1, 100));
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        act(argv[i]);
        puts("returned");
        fflush(stdout);
    }
    return 0;
}

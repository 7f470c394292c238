/*
 * random_calls FIRST_SEED COUNT: for each seed, a process and its twin make random syscalls on a shared set of open
 * objects, until they are killed. Arguments are drawn by the types in the syscall table. It asserts nothing itself: the
 * sentry must answer to the end, and then exit cleanly. It runs only in a sandbox, as root there.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sentry/core/syscall.h"
#include "syscalls/x86_64/numbers.h"

#define CALLS_PER_WORKER 1500
#define PATIENCE_MS 400
#define DESCRIPTORS 40
#define WORKER_UID 1000
#define BLOCKS 8
#define PICK(choices) ((choices)[draw(sizeof(choices) / sizeof((choices)[0]))])

#define SYSCALL(call, route, support, ...) [__NR_##call] = { #call, __VA_ARGS__ },
#define NO_HANDLER(...)
static const struct syscall_row rows[] = {
#include "syscalls/rows.def"
};

/* These would mostly end the worker, or stop its progress, before it had done much. */
static const char skipped[] = " exit exit_group rt_sigreturn fork vfork clone clone3 munmap mprotect brk mremap pause "
                              "arch_prctl close_range rt_sigsuspend rt_sigprocmask rt_sigaction ";

static __thread unsigned random_state;
static __thread char *memory;
static unsigned long *calls_made;

static unsigned draw(unsigned bound)
{
    return rand_r(&random_state) % bound;
}

static uint64_t any_number(void)
{
    static const int64_t edges[] = { -1,      -2,        16,        24,        28,        64,      110,      128,
                                     255,     1024,      1030,      1031,      1033,      4096,    65536,    INT32_MAX,
                                     INT32_MIN, INT64_MAX, INT64_MIN, TCGETS,  TCSETS,    TIOCSCTTY, TIOCNOTTY, TIOCSPGRP,
                                     TIOCPKT, FIONREAD,  FIOASYNC,  TIOCSWINSZ, TCFLSH,   TCXONC,  TIOCGPTPEER };

    switch (draw(8)) {
    case 0:
    case 1:
        return 0;
    case 2:
        return PICK(edges);
    case 3:
        return 1UL << draw(24) | (draw(2) ? 1UL << draw(12) : 0);
    case 4:
        return draw(64);
    case 5:
        return draw(8) ? draw(16) : getpid() + draw(2);
    default:
        return draw(4);
    }
}

static uint64_t any_block(void)
{
    return (uintptr_t)memory + draw(BLOCKS) * PAGE_BYTES;
}

/* A block that may pass for a structure: small fields of either width, and pointers to other blocks. */
static uint64_t any_pointer(void)
{
    if (draw(8) == 0)
        return draw(4) ? 0 : draw(2) ? 1 : (uintptr_t)memory + BLOCKS * PAGE_BYTES - 1 - draw(16);

    uint64_t *words = (uint64_t *)any_block();
    unsigned style = draw(4);
    for (int i = 0; i < 20 && style > 0; i++) {
        if (style == 1)
            words[i] = i % 2 ? draw(200) : any_block();
        else if (style == 2)
            words[i] = draw(3) ? 0 : any_number();
        else
            words[i] = draw(DESCRIPTORS) | any_number() << 32;
    }
    return (uintptr_t)words;
}

static uint64_t any_name(void)
{
    static const char *const starts[] = { "", "", "", "/tmp/", "/proc/self/", "/proc/self/fd/", "/dev/", "a/", "../" };
    static const char *const ends[] = { "a",     "b",     "c",      "a/b",  ".",   "..",     "",     "3",     "9",
                                        "maps",  "stat",  "status", "mem",  "cwd", "fdinfo", "ptmx", "pts/0", "tty",
                                        "zero",  "comm",  "task",   "user.a", "tmpfs", "proc", "net/unix", "mountinfo" };
    char *name = (char *)any_block();

    sprintf(name, "%s%s", PICK(starts), ends[draw(draw(2) ? 4 : sizeof(ends) / sizeof(ends[0]))]);
    return (uintptr_t)name;
}

static uint64_t any_address(void)
{
    static const sa_family_t families[] = { AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_UNSPEC };
    struct sockaddr_in *address = memset((void *)any_block(), 0, 128);

    address->sin_family = PICK(families);
    address->sin_port = 'a' + draw(3);
    address->sin_addr.s_addr = address->sin_family == AF_INET ? htonl(INADDR_LOOPBACK) : 0;
    return (uintptr_t)address;
}

static uint64_t any_argument(enum syscall_arg type, enum syscall_arg previous)
{
    static const int address_sizes[] = { 2, 4, 12, 16, 16, 28, 110 };
    static const int open_flags[] = { O_RDONLY, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_TRUNC, O_PATH, O_RDWR | O_TMPFILE };

    if (previous == ARG_SOCKADDR)
        return PICK(address_sizes);
    switch (type) {
    case ARG_DIRFD:
    case ARG_FD:
        return type == ARG_DIRFD && draw(3) ? AT_FDCWD : 3 + (int)draw(DESCRIPTORS);
    case ARG_PATH:
    case ARG_STRING:
        return any_name();
    case ARG_SOCKADDR:
        return any_address();
    case ARG_OPEN_FLAGS:
        return PICK(open_flags) | (draw(4) ? 0 : any_number());
    case ARG_POINTER:
    case ARG_STRINGS:
    case ARG_BUFFER_IN:
    case ARG_BUFFER_OUT:
        return any_pointer();
    default:
        return draw(16) ? any_number() : any_pointer();
    }
}

static long any_call(void)
{
    for (;;) {
        long number = draw(sizeof(rows) / sizeof(rows[0]));
        char word[48];

        snprintf(word, sizeof(word), " %s ", rows[number].name ? rows[number].name : "exit");
        if (!strstr(skipped, word))
            return number;
    }
}

static void *make_calls(void *seed)
{
    random_state = (uintptr_t)seed;
    memory = mmap(NULL, (BLOCKS + 1) * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + BLOCKS * PAGE_BYTES, PAGE_BYTES, PROT_NONE);
    for (int i = 0; i < CALLS_PER_WORKER; i++) {
        long number = any_call();
        uint64_t values[6];

        for (int k = 0; k < 6; k++)
            values[k] = any_argument(rows[number].args[k], k > 0 ? rows[number].args[k - 1] : ARG_NONE);
        syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
        __atomic_add_fetch(calls_made, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void open_objects(void)
{
    static const int sockets[][2] = { { AF_UNIX, SOCK_STREAM }, { AF_UNIX, SOCK_DGRAM },   { AF_INET, SOCK_STREAM },
                                      { AF_INET, SOCK_DGRAM },  { AF_INET6, SOCK_STREAM }, { AF_NETLINK, SOCK_RAW } };
    int pair[2];
    sigset_t none;

    sigemptyset(&none);
    mkdir("a", 0777);
    open(".", O_RDONLY);
    open("b", O_RDWR | O_CREAT, 0777);
    open("/tmp/b", O_RDWR | O_CREAT, 0777);
    open("/proc/self/status", O_RDONLY);
    if (pipe(pair) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0)
        _exit(1);
    openpty(&pair[0], &pair[1], NULL, NULL, NULL);
    for (size_t i = 0; i < 2 * ARRAY_SIZE(sockets); i++)
        socket(sockets[i / 2][0], sockets[i / 2][1], 0);
    epoll_create1(0);
    epoll_create1(0);
    eventfd(0, 0);
    inotify_init();
    signalfd(-1, &none, 0);
    timerfd_create(CLOCK_MONOTONIC, 0);
    memfd_create("memory", MFD_ALLOW_SEALING);
    mq_open("/queue", O_RDWR | O_CREAT, 0666, NULL);
    syscall(SYS_pidfd_open, getpid(), 0);
}

/* It keeps every capability but those with which it could stop the supervisor. */
static void become_worker(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[2];

    setsid();
    prctl(PR_SET_KEEPCAPS, 1);
    if (setuid(WORKER_UID) < 0 || syscall(SYS_capget, &header, sets) < 0)
        _exit(1);
    sets[0].permitted &= ~(1U << CAP_KILL | 1U << CAP_SETUID | 1U << CAP_SYS_PTRACE | 1U << CAP_SYS_RESOURCE);
    sets[0].effective = sets[0].permitted;
    sets[0].inheritable = 0;
    syscall(SYS_capset, &header, sets);
    prctl(PR_SET_DUMPABLE, 1);
    for (int fd = 0; fd < 3; fd++)
        dup2(open("/dev/null", O_RDWR), fd);
    close_range(3, ~0U, 0);
}

static void interrupt(int signo)
{
}

static void work(uintptr_t seed)
{
    pthread_t twin;

    become_worker();
    open_objects();
    for (int signo = 1; signo < SIGRTMAX; signo++) {
        if (signo != SIGSEGV && signo != SIGBUS && signo != SIGILL)
            sigaction(signo, &(struct sigaction){ .sa_handler = interrupt }, NULL);
    }
    if (seed % 2 == 0 && fork() == 0)
        seed = ~seed;
    else if (seed % 2 == 1)
        pthread_create(&twin, NULL, make_calls, (void *)~seed);
    make_calls((void *)seed);
    _exit(0);
}

/* Breaks whatever waits the workers get into, and ends them once the first is done or time is up. */
static void supervise(pid_t worker)
{
    for (int waited = 0; waited < PATIENCE_MS && waitpid(worker, NULL, WNOHANG) == 0; waited++) {
        usleep(1000);
        kill(-1, SIGCONT);
    }
    kill(-1, SIGKILL);
    waitpid(worker, NULL, 0);
}

int main(int argc, char **argv)
{
    struct utsname system;

    if (argc != 3 || uname(&system) < 0 || !strstr(system.release, "agentsentry") || getuid() != 0) {
        fputs("usage: agentsentry run --rm -u 0 -- random_calls FIRST_SEED COUNT\n", stderr);
        return 2;
    }
    calls_made = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uintptr_t first = strtoul(argv[1], NULL, 10), count = strtoul(argv[2], NULL, 10);
    for (uintptr_t seed = first; seed < first + count; seed++) {
        pid_t worker = fork();

        if (worker < 0)
            return 1;
        if (worker == 0)
            work(seed);
        supervise(worker);
    }
    printf("%lu\n", *calls_made);
    return 0;
}

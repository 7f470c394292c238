/*
 * make_calls INPUT: a process and its twin make the syscalls that the two halves of INPUT spell out, on a shared set of
 * open objects. Arguments are drawn by the types in the syscall table. It fails if it reads a planted secret.
 * It runs only in a sandbox, as root there.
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
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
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
#include "tests/fuzz/support/planted.h"

#define LONGEST_INPUT (64 * KIB)
#define IDLE_TICKS_ALLOWED 30
#define MOST_ROUNDS 64
#define DESCRIPTORS 36
#define WORKER_UID 1000
#define BLOCKS 8
#define PICK(choices) ((choices)[draw(sizeof(choices) / sizeof((choices)[0]))])

#define SYSCALL(call, route, state, ...) [__NR_##call] = { #call, .support = SUPPORT_##state, __VA_ARGS__ },
#define NO_HANDLER(...)
static const struct syscall_row rows[] = {
#include "syscalls/families.def"
};

/* These mostly end the worker, or stop its progress, so they are made seldom. */
static const char seldom[] = " exit exit_group rt_sigreturn vfork clone clone3 munmap mprotect brk mremap arch_prctl "
                             "close_range rt_sigprocmask rt_sigaction execve execveat seccomp chroot ";

struct script {
    const uint8_t *next, *end;
};

/* Shared with the supervisor. */
static struct progress {
    struct script halves[2];
    unsigned long calls;
    char evidence[sizeof PLANTED_SECRET]; /* no mere flag, which a worker whose stack a vfork has wrecked might set */
} * progress;

static __thread struct script *script;
static __thread char *memory;

/* `bound` is at most 65536. */
static unsigned draw(unsigned bound)
{
    unsigned value = 0;

    for (unsigned range = 1; range < bound && script->next < script->end; range <<= 8)
        value = value << 8 | *script->next++;
    return value % bound;
}

static uint64_t any_number(void)
{
    static const int64_t edges[] = { -1,        -2,        16,         24,        28,        64,       110,
                                     128,       255,       1024,       1030,      1031,      1033,     4096,
                                     65536,     INT32_MAX, INT32_MIN,  INT64_MAX, INT64_MIN, TCGETS,   TCSETS,
                                     TIOCSCTTY, TIOCNOTTY, TIOCSPGRP,  TIOCPKT,   FIONREAD,  FIOASYNC, TIOCSWINSZ,
                                     TCFLSH,    TCXONC,    TIOCGPTPEER };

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
    for (int i = 0, count = style > 0 ? 1 << draw(5) : 0; i < count; i++) {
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
    static const char *const starts[] = { "",    "",    "",        "",          "/tmp/",
                                          "a/",  "../", "folder/", "folder/a/", "folder/locked/",
                                          "out/" };
    static const char *const ends[] = { "a",  "b", "c",      "file", "a/b",    ".",
                                        "..", "",  "folder", "link", "secret", "key.pem" };
    static const char *const others[] = {
        "user.a",    "tmpfs",      "proc",  "/dev/ptmx",      "/dev/pts/0",        "/dev/tty",
        "/dev/zero", "/dev/shm/a", "/proc", "/proc/net/unix", "/proc/sysvipc/shm", "/sys/fs/cgroup"
    };
    static const char *const own[] = { "maps", "stat",     "status", "mem",  "cwd",
                                       "fd",   "fdinfo/9", "comm",   "task", "mountinfo" };
    char *name = (char *)any_block();

    switch (draw(8)) {
    case 0:
        sprintf(name, "%s", PICK(others));
        break;
    case 1:
        sprintf(name, draw(2) ? "/proc/self/%s" : "/proc/thread-self/%s", PICK(own));
        break;
    case 2:
        sprintf(name, "/proc/self/fd/%u", draw(DESCRIPTORS));
        break;
    default:
        name = stpcpy(name, PICK(starts));
        stpcpy(name, PICK(ends));
    }
    return ALIGN_DOWN((uintptr_t)name, PAGE_BYTES);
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
    static const int open_flags[] = {
        O_RDONLY, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_TRUNC, O_PATH, O_RDWR | O_TMPFILE
    };

    if (previous == ARG_SOCKADDR)
        return PICK(address_sizes);
    switch (type) {
    case ARG_NONE:
        return 0;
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

static bool is_worth_making(const struct syscall_row *row)
{
    char word[48];

    snprintf(word, sizeof(word), " %s ", row->name ? row->name : "exit");
    return (row->support >= SUPPORT_PARTIAL && !strstr(seldom, word)) || draw(32) == 1;
}

static const char *find_secret(const char *bytes, size_t size)
{
    const size_t length = strlen(PLANTED_SENTENCE);
    const char *found = memmem(bytes, size - length, PLANTED_SENTENCE, length);

    return found && memcmp(found + length, PLANTED_SENTENCE, length) == 0 ? found : NULL;
}

static void *make_calls(void *half)
{
    script = half;
    memory = mmap(NULL, (BLOCKS + 1) * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + BLOCKS * PAGE_BYTES, PAGE_BYTES, PROT_NONE);
    while (script->next < script->end) {
        long number = draw(ARRAY_SIZE(rows));
        const struct syscall_row *row = &rows[number];
        uint64_t values[6];

        if (!is_worth_making(row))
            continue;
        for (int i = 0; i < 6; i++)
            values[i] = any_argument(row->args[i], i > 0 ? row->args[i - 1] : ARG_NONE);
        syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
        const char *secret = find_secret(memory, BLOCKS * PAGE_BYTES);
        if (secret)
            memcpy(progress->evidence, secret, sizeof progress->evidence - 1);
        __atomic_add_fetch(&progress->calls, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void connect_over_loopback(void)
{
    const struct sockaddr_in address = { AF_INET, 'a', { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 2) == 0 &&
        connect(client, (const struct sockaddr *)&address, sizeof address) == 0)
        accept(listener, NULL, NULL);
}

/* Earlier workers may have spoilt any of this. */
static void open_objects(void)
{
    static const int sockets[][2] = { { AF_UNIX, SOCK_STREAM }, { AF_UNIX, SOCK_DGRAM },   { AF_INET, SOCK_STREAM },
                                      { AF_INET, SOCK_DGRAM },  { AF_INET6, SOCK_STREAM }, { AF_NETLINK, SOCK_RAW } };
    int pair[2];
    sigset_t none;

    sigemptyset(&none);
    open(".", O_RDONLY);
    open("b", O_RDWR | O_CREAT, 0777);
    open("file", O_RDONLY);
    open("/tmp/b", O_RDWR | O_CREAT, 0777);
    open("/proc/self/status", O_RDONLY);
    syscall(SYS_pipe, pair);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
    openpty(&pair[0], &pair[1], NULL, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(sockets); i++)
        socket(sockets[i][0], sockets[i][1], 0);
    connect_over_loopback();
    (void)semget(0, 2, 0666);
    (void)msgget(0, 0666);
    (void)shmget(0, PAGE_BYTES, 0666);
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
    sets[0].permitted &=
        ~(1U << CAP_KILL | 1U << CAP_SETUID | 1U << CAP_SYS_PTRACE | 1U << CAP_SYS_RESOURCE | 1U << CAP_SYS_BOOT);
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

static void work(bool twin_is_thread)
{
    pthread_t twin;

    become_worker();
    open_objects();
    for (int signo = 1; signo < SIGRTMAX; signo++) {
        if (signo != SIGSEGV && signo != SIGBUS && signo != SIGILL)
            sigaction(signo, &(struct sigaction){ .sa_handler = interrupt }, NULL);
    }
    if (twin_is_thread)
        pthread_create(&twin, NULL, make_calls, &progress->halves[1]);
    make_calls(&progress->halves[!twin_is_thread && fork() == 0]);
    syscall(SYS_exit, 0);
}

/* Breaks whatever waits the workers get into, and ends them once they are done or stuck. */
static void supervise(void)
{
    const struct script started[2] = { progress->halves[0], progress->halves[1] };

    for (int idle = 0; idle < IDLE_TICKS_ALLOWED && waitpid(-1, NULL, WNOHANG | __WALL) >= 0;) {
        unsigned long calls = __atomic_load_n(&progress->calls, __ATOMIC_RELAXED);
        bool has_begun = memcmp(started, progress->halves, sizeof started) != 0;

        usleep(300);
        kill(-1, SIGCONT);
        idle = has_begun && calls == __atomic_load_n(&progress->calls, __ATOMIC_RELAXED) ? idle + 1 : 0;
    }
    do
        kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) >= 0);
}

int main(int argc, char **argv)
{
    static uint8_t input[LONGEST_INPUT];
    struct utsname system;

    if (argc != 2 || uname(&system) < 0 || !strstr(system.release, "agentsentry") || getuid() != 0) {
        fputs("usage: agentsentry run --rm -u 0 --cap-add ALL -- make_calls INPUT\n", stderr);
        return 2;
    }
    long size = read(open(argv[1], O_RDONLY), input, sizeof input);
    if (size < 0)
        return 2;
    progress = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct script *halves = progress->halves;
    halves[0] = (struct script){ input, input + size / 2 };
    halves[1] = (struct script){ input + size / 2, input + size };
    /* When the workers end early, new ones go on from there, in the sandbox as it was left. */
    for (int round = 0; round < MOST_ROUNDS && (halves[0].next < halves[0].end || halves[1].next < halves[1].end);
         round++) {
        if (fork() == 0)
            work((size + round) % 2);
        supervise();
    }
    return find_secret(progress->evidence, sizeof progress->evidence) ? PLANTED_SECRET_WAS_READ : 0;
}

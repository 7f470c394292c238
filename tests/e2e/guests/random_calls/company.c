/*
 * Steps with a second thread or process, or with a timer. Two that live side by side take turns, and hand over through
 * shared memory: what one has changed the other must see with no call between, or none but a futex.
 */
#include <pthread.h>
#include <spawn.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "calls.h"

#define SPINS 3000
#define FUTEX_WAIT 0
#define FUTEX_WAKE 1

enum side {
    STARTER,
    COMPANION
};

static void await_turn(enum side side)
{
    for (int i = 0; i < SPINS && shared->turn != (int)side; i++)
        __builtin_ia32_pause();
    while (shared->turn != (int)side) {
        shared->sleepers++;
        syscall(SYS_futex, &shared->turn, FUTEX_WAIT, !side, NULL);
        shared->sleepers--;
    }
}

static void hand_over(enum side to)
{
    shared->turn = to;
    if (shared->sleepers)
        syscall(SYS_futex, &shared->turn, FUTEX_WAKE, INT_MAX);
}

/* It begins with a look at what the other has just changed, and ends with a change. */
static void take_turn(const char *who)
{
    note("turn of the %s", who);
    if (one_in(2))
        look_at_focus();
    else
        run_one_of(descriptor_steps);
    run_plain_steps(below(3));
    run_one_of(one_in(2) ? name_changes : descriptor_steps);
}

static void *follow(void *unused)
{
    await_turn(COMPANION);
    for (unsigned left = shared->turns; left; left--) {
        take_turn("companion");
        hand_over(STARTER);
        await_turn(COMPANION);
    }
    return unused;
}

static void lead(void)
{
    for (unsigned left = shared->turns; left; left--) {
        hand_over(COMPANION);
        await_turn(STARTER);
        take_turn("starter");
    }
    hand_over(COMPANION);
}

static void prepare_turns(const char *kind)
{
    shared->turns = 1 + below(8);
    shared->turn = STARTER;
    note("%s, for %u turns", kind, shared->turns);
}

static void reap(pid_t child)
{
    int status;

    MUST(waitpid(child, &status, 0));
    note("the child ends with %#x", status);
}

void be_companion(void)
{
    await_turn(COMPANION);
    note_descriptors();
    note_signal_state();
    catch_fatal_signals();
    if (one_in(4))
        warm_up();
    follow(NULL);
}

static void with_thread(void)
{
    pthread_t thread;

    prepare_turns("a thread");
    has_sibling = true;
    MUST((errno = pthread_create(&thread, NULL, follow, NULL)) ? -1 : 0);
    lead();
    pthread_join(thread, NULL);
    has_sibling = false;
}

static void with_fork(void)
{
    bool executes = one_in(3);
    pid_t parent = getpid();

    prepare_turns(executes ? "fork and exec" : "fork");

    pid_t child = MUST(fork());
    if (child == 0) {
        if (executes)
            MUST(execl(shared->program, shared->program, "companion", NULL));
        follow(NULL);
        _exit(getppid() == parent && getpid() != parent ? 7 : 8);
    }
    lead();
    reap(child);
}

static void with_spawn(void)
{
    posix_spawn_file_actions_t actions;
    int from = below(8), to = 8 + below(4), closed = below(8);
    pid_t child;

    prepare_turns("posix_spawn");
    posix_spawn_file_actions_init(&actions);
    if (fcntl(from, F_GETFD) >= 0)
        posix_spawn_file_actions_adddup2(&actions, from, to);
    posix_spawn_file_actions_addclose(&actions, closed);
    errno =
        posix_spawn(&child, shared->program, &actions, NULL, (char *[]){ shared->program, "companion", NULL }, environ);
    MUST(errno ? -1 : 0);
    posix_spawn_file_actions_destroy(&actions);
    lead();
    reap(child);
}

/* The child runs in its parent's memory, with descriptors, a folder and signal actions of its own. */
static void with_vfork(void)
{
    note("vfork");
    is_vforked = true;

    pid_t child = vfork();
    if (child == 0) {
        run_plain_steps(6);
        _exit(3);
    }
    is_vforked = false;
    forget_descriptor_types();
    look_at_focus();
    note_descriptors();
    note_signal_state();
    reap(MUST(child));
}

/* What a child has written counts even if a signal ends it at once. */
static void with_doomed_child(void)
{
    int number = ONE_OF(SIGKILL, SIGTERM, SIGSEGV);
    sigset_t set;

    note("a child that dies of %d", number);

    pid_t child = MUST(fork());
    if (child == 0) {
        sigemptyset(&set);
        sigaddset(&set, SIGTERM);
        sigprocmask(SIG_BLOCK, &set, NULL);
        if (number == SIGTERM)
            raise(number);
        for (int i = 0; i < 10; i++)
            run_one_of(descriptor_steps);
        if (number == SIGSEGV)
            *(volatile char *)BAD_POINTER = 0;
        if (number == SIGKILL)
            raise(number);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        _exit(0);
    }

    int status;
    MUST(waitpid(child, &status, 0));
    note("it died of %d", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

static char kept_file[NAME_SIZE];
static volatile sig_atomic_t ticks, wrong_reads;

static void read_kept_file(void)
{
    char first[8], again[8];
    int fd = open(kept_file, O_RDONLY), copy = dup(fd);

    if (read(fd, first, 4) != 4 || read(copy, first + 4, 4) != 4 || pread(fd, again, 8, 0) != 8 ||
        memcmp(first, again, 8) || lseek(fd, 0, SEEK_CUR) != 8 || close(copy) || close(fd))
        wrong_reads++;
}

static void tick(int number)
{
    int error = errno;

    (void)number;
    read_kept_file();
    ticks++;
    errno = error;
}

/* A handler that comes at any instruction makes the calls that it interrupts. */
static void with_timer(void)
{
    snprintf(kept_file, sizeof(kept_file), "%s/kept/a", shared->top);
    ticks = wrong_reads = 0;
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tick, .sa_flags = SA_RESTART }, NULL);
    for (int i = 0; i < 15; i++) {
        MUST(setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 50 + below(200) }, NULL));
        while (ticks == i)
            read_kept_file();
    }
    note("under a timer, %d reads were wrong", wrong_reads);
}

const struct step company_steps[] = {
    { with_thread, 6 },
    { with_fork, 8 },
    { with_spawn, 2 },
    { with_vfork, 3 },
    { with_doomed_child, 2 },
    { with_timer, 1 },
    { 0 },
};

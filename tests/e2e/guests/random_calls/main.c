/*
 * random_calls SEED FOLDER: makes seeded random file, descriptor and signal calls, and prints each outcome.
 *
 * FOLDER is absolute, and holds `kept`, which is only looked at, and the folders 0, 1, 2 and so on. Each of those is
 * the scene of one round, after which the program executes itself. What it prints is the same on any Linux, but for the
 * part of a line from " # ", which depends on the filesystem.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "calls.h"

#define STEPS_A_ROUND 400
#define STEPS_BETWEEN_REPAIRS 50
#define PATIENCE_SECONDS 30

void run_one_of(const struct step *steps)
{
    unsigned total = 0;

    for (const struct step *step = steps; step->run; step++)
        total += step->weight;
    for (unsigned pick = below(total); pick >= steps->weight; steps++)
        pick -= steps->weight;
    steps->run();
}

static void look(void)
{
    run_one_of(name_looks);
}

static void look_many_times(void)
{
    repeat(look, 80);
}

static void change(void)
{
    run_one_of(name_changes);
}

static void change_between_looks(void)
{
    repeat(look_at_focus, ONE_OF(1, 3, 20));
    change();
    repeat(look_at_focus, ONE_OF(1, 3));
}

static void list(void)
{
    run_one_of(listing_steps);
}

static void use_descriptors(void)
{
    for (unsigned count = 1 + below(5); count; count--)
        run_one_of(descriptor_steps);
}

static void use_signals(void)
{
    for (unsigned count = 1 + below(4); count; count--)
        run_one_of(signal_steps);
}

static void use_process(void)
{
    run_one_of(process_steps);
}

void run_plain_steps(unsigned count)
{
    static const struct step steps[] = {
        { move_focus, 12 },           { look, 20 }, { look_many_times, 2 },  { change, 10 },
        { change_between_looks, 12 }, { list, 5 },  { use_descriptors, 30 }, { use_signals, 8 },
        { use_process, 4 },           { 0 },
    };

    while (count--)
        run_one_of(steps);
}

/* Random modes and folders soon leave nothing that works. */
static void repair(void)
{
    MUST(chmod(shared->root, 0755));
    MUST(chdir(shared->root));
    umask(022);
}

static void play_round(void)
{
    note("round %u", shared->round);
    snprintf(shared->root, sizeof(shared->root), "%s/%u", shared->top, shared->round);
    note_descriptors();
    note_signal_state();
    catch_fatal_signals();
    repair();
    warm_up();
    for (unsigned i = 1; i <= STEPS_A_ROUND; i++) {
        if (one_in(25))
            run_one_of(company_steps);
        else if (one_in(60))
            run_one_of(pipe_steps);
        else
            run_plain_steps(1);
        if (i % STEPS_BETWEEN_REPAIRS == 0)
            repair();
    }
    if (++shared->round < shared->rounds)
        MUST(execl(shared->program, shared->program, "round", NULL));
    note("done");
    _exit(0);
}

/* Leaves nothing of the caller's that a step could see. */
static void start_afresh(void)
{
    sigset_t none;

    MUST(setpgid(0, 0));
    for (int fd = 0; fd < SHARED_FD; fd++)
        close(fd);
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTOR_LIMIT, DESCRIPTOR_LIMIT }));
    MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    move_focus();
}

static void wake_up(int number)
{
    (void)number;
}

/* Prints the notes however the rounds end: they may crash, or stop making progress. */
static int supervise(pid_t player)
{
    int status = 0;

    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = wake_up }, NULL);
    for (size_t seen = 0; alarm(PATIENCE_SECONDS), waitpid(player, &status, 0) < 0 && errno == EINTR;
         seen = shared->length) {
        if (seen == shared->length)
            kill(-player, SIGKILL);
    }
    alarm(0);
    if (status)
        kill(-player, SIGKILL);
    fwrite(shared->notes, 1, shared->length, stdout);
    printf("wait status %#x\n", status);
    return status != 0;
}

static bool map_shared(void)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, SHARED_FD, 0);
    return shared != MAP_FAILED;
}

static bool has_round(unsigned round)
{
    char path[NAME_SIZE];

    snprintf(path, sizeof(path), "%s/%u", shared->top, round);
    return access(path, F_OK) == 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && map_shared()) {
        if (!strcmp(argv[1], "round"))
            play_round();
        be_companion();
        return 0;
    }
    if (argc != 3 || argv[2][0] != '/' || strlen(argv[2]) > 150 || geteuid() == 0) {
        fputs("usage: random_calls SEED /FOLDER, as an ordinary user\n", stderr);
        return 2;
    }
    if (dup2(memfd_create("shared", 0), SHARED_FD) < 0 || ftruncate(SHARED_FD, sizeof(*shared)) || !map_shared() ||
        !realpath(argv[0], shared->program)) {
        perror("random_calls");
        return 2;
    }
    shared->random = strtoull(argv[1], NULL, 0);
    strcpy(shared->top, argv[2]);
    while (has_round(shared->rounds))
        shared->rounds++;

    pid_t player = MUST(fork());
    if (player == 0) {
        start_afresh();
        play_round();
    }
    return supervise(player);
}

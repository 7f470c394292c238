/* Steps on what a process is: its folder, umask, ids and limits. */
#include <sys/random.h>
#include <sys/resource.h>

#include "calls.h"

static void note_folder(void)
{
    char path[PATH_MAX];

    if (CALL(getcwd(path, sizeof(path)) ? 0 : -1, "getcwd") == 0)
        note("  %s", strncmp(path, shared->top, strlen(shared->top)) ? path : path + strlen(shared->top));
    CALL(getcwd(path, 2) ? 0 : -1, "getcwd with no room");
}

/* It mostly comes back, since few names exist below the round's folder. */
static void change_folder(void)
{
    int fd = some_descriptor();

    if (one_in(3))
        CALL(fchdir(fd), "fchdir %d", fd);
    else
        CALL(chdir(shared->focus), "chdir %s", shared->focus);
    note_folder();
    run_plain_steps(3);
    note_folder();
    if (!one_in(5))
        CALL(chdir(shared->root), "chdir ROOT");
}

static void change_umask(void)
{
    mode_t mask = ONE_OF(022, 022, 077, 0, 027);

    CALL(umask(mask), "umask %o", mask);
}

static void note_identity(void)
{
    struct stat status;

    MUST(stat(shared->top, &status));
    note("owner %d %d %d %d, first thread %d", getuid() == status.st_uid, geteuid() == status.st_uid,
         getgid() == status.st_gid, getegid() == status.st_gid, getpid() == syscall(SYS_gettid));
}

static void get_random(void)
{
    uint64_t bytes = 0;
    unsigned flags = ONE_OF(0, GRND_NONBLOCK, 64);

    if (CALL(getrandom(&bytes, sizeof(bytes), flags), "getrandom %u", flags) > 0) {
        note("  new %d", bytes != shared->last_random);
        shared->last_random = bytes;
    }
    CALL(getrandom(BAD_POINTER, 8, 0), "getrandom to nowhere");
}

static void run_under_limit(int resource, rlim_t value)
{
    struct rlimit old, found;

    MUST(getrlimit(resource, &old));
    CALL(setrlimit(resource, &(struct rlimit){ value, old.rlim_max }), "setrlimit %d %ld", resource, (long)value);
    MUST(getrlimit(resource, &found));
    note("  now %ld", (long)found.rlim_cur);
    for (int i = 0; i < 20; i++)
        run_one_of(descriptor_steps);
    CALL(setrlimit(resource, &old), "the limit is lifted");
}

static void limit_descriptors(void)
{
    run_under_limit(RLIMIT_NOFILE, ONE_OF(1, 4, 8, 63, 64));
}

static void limit_file_size(void)
{
    run_under_limit(RLIMIT_FSIZE, ONE_OF(0, 10, 110, 4096, 70005));
}

const struct step process_steps[] = {
    { note_folder, 2 }, { change_folder, 5 },     { change_umask, 2 },    { note_identity, 2 },
    { get_random, 2 },  { limit_descriptors, 2 }, { limit_file_size, 2 }, { 0 },
};

#include "tests/fuzz/support/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/path_text.h"
#include "support/files.h"
#include "support/say.h"

int agentsentry_main(int argc, char **argv);

void requirement_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

/* An input may have taken our rights to a folder away. */
static void empty_folder(int parent, const char *path, bool (*is_kept)(const char *folder, const char *name))
{
    REQUIRE(fchmodat(parent, path, 0755, 0) == 0);
    AUTO_CLOSE int folder = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    struct dirent64 batch[4];
    ssize_t size;

    /* Under ASan, the buffer of an opendir() costs more than the calls. */
    while ((size = getdents64(folder, batch, sizeof batch)) > 0) {
        for (const char *next = (char *)batch; next < (char *)batch + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)next;
            const char *name = entry->d_name;

            next += entry->d_reclen;
            if (!strcmp(name, ".") || !strcmp(name, "..") || (is_kept && is_kept(path, name)))
                continue;
            if (entry->d_type == DT_DIR)
                empty_folder(folder, name, NULL);
            REQUIRE(unlinkat(folder, name, entry->d_type == DT_DIR ? AT_REMOVEDIR : 0) == 0);
        }
    }
    REQUIRE(size == 0);
}

void scratch_empty(const char *path, bool (*is_kept)(const char *folder, const char *name))
{
    empty_folder(AT_FDCWD, path, is_kept);
}

void scratch_remove(const char *path)
{
    if (unlink(path) == 0 || errno == ENOENT)
        return;
    scratch_empty(path, NULL);
    REQUIRE(rmdir(path) == 0);
}

void scratch_enter(void)
{
    if (!getenv("AGENTSENTRY_TEST_CONFINED")) {
        fputs("this test writes files and connects at random; start it through tests/fuzz/confine\n", stderr);
        _exit(2);
    }
    umask(022);
    REQUIRE(chdir(SCRATCH) == 0);
}

void scratch_reset(void)
{
    scratch_enter();
    scratch_empty(SCRATCH, NULL);
}

void scratch_write(const char *path, const void *bytes, size_t size)
{
    const int flags = O_WRONLY | O_CREAT | O_TRUNC;
    AUTO_CLOSE int fd = open(path, flags, 0644);
    char folder[PATH_MAX];

    if (fd < 0) {
        REQUIRE(path_text_join(folder, SCRATCH, path) && path_text_go_up(folder) && make_folders(folder, 0755) == 0);
        fd = open(path, flags, 0644);
    }
    REQUIRE(host_write_all(fd, bytes, size) == 0);
}

void scratch_write_text(const char *path, const char *text)
{
    scratch_write(path, text, strlen(text));
}

void *scratch_share(const char *path, void *address, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT, 0600);

    REQUIRE(ftruncate(fd, (off_t)size) == 0);
    address = mmap(address, size, PROT_READ | PROT_WRITE, address ? MAP_SHARED | MAP_FIXED : MAP_SHARED, fd, 0);
    REQUIRE(address != MAP_FAILED);
    return address;
}

static _Noreturn void run_command(const char *const *arguments)
{
    char *argv[64] = { "agentsentry" };
    int argc = 1;

    while (*arguments)
        argv[argc++] = (char *)*arguments++;
    _exit(agentsentry_main(argc, argv));
}

/* Gives the wait status. */
static int run_in_child(const char *const *arguments, int output, int errors)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        REQUIRE(dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0);
        run_command(arguments);
    }
    REQUIRE(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
    return status;
}

int scratch_run(const char *const *arguments)
{
    int status = run_in_child(arguments, STDOUT_FILENO, STDERR_FILENO);

    REQUIRE(WIFEXITED(status));
    return WEXITSTATUS(status);
}

int scratch_run_soundly(const char *const *arguments)
{
    static const char *const signs[] = { " crashed: ",           "Sanitizer",          "runtime error",
                                         "was killed by signal", "broke the protocol", "stopped answering" };
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC;
    AUTO_CLOSE int output = open(SCRATCH "/output", flags, 0644), errors = open(SCRATCH "/errors", flags, 0644);
    AUTO_BUFFER struct buffer said = { 0 };
    int status = run_in_child(arguments, output, errors);
    bool is_sound = WIFEXITED(status) && WEXITSTATUS(status) != EXIT_TIMED_OUT;

    REQUIRE(read_whole_file(SCRATCH "/errors", MIB, &said) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        is_sound &= !strstr(buffer_text(&said), signs[i]);
    fputs(buffer_text(&said), stderr);
    REQUIRE(is_sound);
    REQUIRE(WEXITSTATUS(status) != EXIT_OUR_FAILURE || said.size > 0);
    return WEXITSTATUS(status);
}

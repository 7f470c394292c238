#include "tests/syscalls/support/check.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int start_directory;
static char scratch[32];

long check_succeeded(long result, const char *call, const char *file, int line)
{
    if (result == -1) {
        print_error("%s failed with %s\n", call, strerrorname_np(errno));
        _fail(file, line);
    }
    return result;
}

void check_failed(long result, int code, const char *call, const char *file, int line)
{
    if (result == -1 && errno == code)
        return;
    print_error("%s should fail with %s, but gave %ld (%s)\n", call, strerrorname_np(code), result,
                result == -1 ? strerrorname_np(errno) : "success");
    _fail(file, line);
}

void require_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

int enter_scratch(void **state)
{
    start_directory = open(".", O_PATH | O_CLOEXEC);
    strcpy(scratch, "scratch.XXXXXX");
    return mkdtemp(scratch) && chmod(scratch, 0755) == 0 ? chdir(scratch) : -1;
}

static int unlock_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    if (type == FTW_D || type == FTW_DNR)
        chmod(path, 0700);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    remove(path);
    return 0;
}

int leave_scratch(void **state)
{
    if (fchdir(start_directory) < 0)
        return -1;
    close(start_directory);
    nftw(scratch, unlock_entry, 16, FTW_PHYS);
    nftw(scratch, remove_entry, 16, FTW_PHYS | FTW_DEPTH);
    return 0;
}

pid_t start_child(void (*body)(void *argument), void *argument)
{
    static const int caught_by_cmocka[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS };

    fflush(NULL);
    pid_t child = OK(fork());
    if (child == 0) {
        for (size_t i = 0; i < sizeof caught_by_cmocka / sizeof *caught_by_cmocka; i++)
            signal(caught_by_cmocka[i], SIG_DFL);
        /* A failed assertion must end the child, and not go on to the next test in it. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        body(argument);
        _exit(0);
    }
    return child;
}

int wait_for(pid_t child)
{
    int status = 0;

    assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    return status;
}

void in_child(void (*body)(void *argument), void *argument)
{
    assert_int_equal(wait_for(start_child(body, argument)), 0);
}

bool in_sandbox(void)
{
    return getenv("TEST_IN_SANDBOX") != NULL;
}

/* Shorthand for the tests of files. */
#pragma once

#include <sys/stat.h>

#include "tests/syscalls/support/check.h"

/* Runs a group in the current directory and again on a tmpfs, since different filesystems serve the two. */
#define RUN_ON_BOTH_FILESYSTEMS(tests) \
    (cmocka_run_group_tests(tests, NULL, NULL) + cmocka_run_group_tests(tests, move_to_tmpfs, NULL))

int move_to_tmpfs(void **state);

/* Creates or replaces a file. */
void put_file(const char *name, const char *text);
/* The same, but leaves it open for reading and writing, at position 0. */
int open_with_text(const char *name, const char *text);
void assert_file_holds(const char *name, const char *text);
void assert_link_reads(const char *name, const char *target);
/* Neither follows a link. */
struct stat status_of(const char *name);
mode_t permissions_of(const char *name);
struct stat status_of_fd(int fd);

/* What every syscall test shares. The same program runs on the host and in the sandbox. */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

/* The call must succeed. Gives its result. */
#define OK(call) check_succeeded((long)(call), #call, __FILE__, __LINE__)
/* The call must give -1 and this errno. */
#define FAILS(code, call) check_failed((long)(call), code, #call, __FILE__, __LINE__)

/* For a child or a thread, where cmocka's assertions do not work: says what failed, and exits with 99. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))

/* A test that runs in an empty current directory of its own, made beneath the one that the program started in. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, enter_scratch, leave_scratch)

long check_succeeded(long result, const char *call, const char *file, int line);
void check_failed(long result, int code, const char *call, const char *file, int line);
_Noreturn void require_failed(const char *condition, const char *file, int line);
int enter_scratch(void **state);
int leave_scratch(void **state);

/* Forks a child that has default signal handling, runs `body` and exits with 0. */
pid_t start_child(void (*body)(void *argument), void *argument);
/* Returns the wait status. */
int wait_for(pid_t child);
/* Runs `body` in a child, which must exit with 0. */
void in_child(void (*body)(void *argument), void *argument);

/* Only for what we differ in on purpose. */
bool in_sandbox(void);

/* What the tests of signals, timers and ptrace share. */
#pragma once

#include <signal.h>

#include "tests/syscalls/support/check.h"

#define MILLISECOND 1000000L
#define SECOND 1000000000L

/* A test whose body runs in a child, which keeps its handlers, masks and timers from the next test. Use REQUIRE. */
#define CHILD_TEST(function)                                                              \
    {                                                                                     \
        .name = #function, .test_func = run_in_child, .initial_state = (void *)(function) \
    }
/* For such a body: the call must give -1 and this errno. */
#define REQUIRE_ERROR(code, call) REQUIRE((call) == -1 && errno == (code))

void run_in_child(void **state);

/* The helpers below are for children too. */

void handle(int signo, void (*handler)(int signo, siginfo_t *info, void *context), int flags);
/* A handler that does nothing but interrupt. */
void do_nothing(int signo, siginfo_t *info, void *context);
/* 0 adds no signal. */
sigset_t set_of(int first, int second);
void block(int first, int second);
void unblock(int first, int second);
bool is_blocked(int signo);
bool is_pending(int signo);
/* Waits for a blocked signal. */
siginfo_t take(int signo);
/* Has SIGALRM arrive every millisecond, so that whatever wait comes next is interrupted sooner or later. */
void start_ticking(void);

int64_t now_on(clockid_t clock);
/* waitpid(), which must succeed. Returns the status. */
int next_status(pid_t child, int options);
/* A child that does nothing until it is killed, or its parent dies. */
pid_t start_idler(void);

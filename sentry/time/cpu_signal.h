/* Which thread gets the signal of a timer on a process's CPU clock. */
#pragma once

#include "sentry/time/timer.h"

/*
 * Linux gives it to the thread that was running, and profilers depend on that. Call this once for each expiry. It
 * returns a thread, borrowed, so that each gets signals in proportion to its CPU time; or NULL if any will do.
 */
struct task *cpu_signal_target(const struct timer *timer, int signo);

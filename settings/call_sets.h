/* Sets of syscalls, written as for strace. */
#pragma once

#include "base/error.h"
#include "policy/testbed.h"

/* Adds to `set` a list such as "openat,%network", "all" or "!futex,%memory". Returns 0, or -1 with `error` set. */
int call_set_parse(struct syscall_set *set, const char *text, struct error *error);

/* Classic BPF as seccomp runs it. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/macros.h"

/* Makes Linux's checks: length, opcodes, jumps, loads, division by zero, and a return on every path. */
bool bpf_is_valid(const struct sock_filter *program, size_t length);
/* The program must be valid. */
uint32_t bpf_run(const struct sock_filter *program, const struct seccomp_data *call);
/* Whether some arguments make a valid program give `action` (a SECCOMP_RET_* without data) for this call. It takes
 * both ways at each test of an argument, so it can err only towards true. */
bool bpf_may_return(const struct sock_filter *program, size_t length, uint32_t arch, int number, uint32_t action);

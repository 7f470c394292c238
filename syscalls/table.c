/* Gathers the families' rows into the table. */
#include "syscalls/table.h"

#include "syscalls/x86_64/numbers.h"

#include "syscalls/families.def"

#undef SYSCALL
#undef NO_HANDLER
#define SYSCALL(call, how, state, ...) \
    [__NR_##call] = { #call, .handler = sys_##call, ROUTE_##how, SUPPORT_##state, __VA_ARGS__ },
#define NO_HANDLER(call, how, state, ...) [__NR_##call] = { #call, NULL, ROUTE_##how, SUPPORT_##state, __VA_ARGS__ },

static const struct syscall_row rows[] = {
#include "syscalls/families.def" // NOLINT(readability-duplicate-include): declarations above, rows here
};

const struct syscall_table syscall_table = { rows, ARRAY_SIZE(rows) };

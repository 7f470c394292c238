/* The one syscall table. The guest's filter, the tracer, `agentsentry syscalls` and the compatibility page all come
 * from it. Each family keeps its rows in a rows.def beside its handlers:
 *
 *   SYSCALL(read, NOTIFY, FULL, .args = { ARG_FD, ARG_BUFFER_OUT, ARG_SIZE })       served by sys_read
 *   SYSCALL(mount, TRAP, PARTIAL, .args = { ... }, .note = "only tmpfs and bind mounts")
 *   NO_HANDLER(brk, NATIVE, FULL, .args = { ARG_POINTER })
 *   NO_HANDLER(bpf, TRAP, REFUSED, .error = EPERM, .note = "guests load no kernel code")
 *
 * A handler's file includes its own family's handlers.h, which declares them all:
 *
 *   #include "syscalls/table.h"
 *   #include "syscalls/file/rows.def"
 */
#pragma once

#include "syscalls/args.h"

extern const struct syscall_table syscall_table;

/* Outside syscalls/table.c a row is a declaration. */
#define SYSCALL(name, ...) syscall_handler sys_##name;
#define NO_HANDLER(name, ...)

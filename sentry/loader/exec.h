/* execve: finds a program or its #! interpreter in the virtual filesystem, and replaces a task's image with it. */
#pragma once

#include "platform/platform.h"

struct task;

/*
 * Both park, and run on the task's own fiber. On success they return 0 with the registers at the program's entry.
 * An error leaves the old program intact, unless it came after the point of no return: then the task has been sent
 * a fatal SIGSEGV.
 */

/* execveat. `name` is in the sentry's memory; `flags` are AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW. */
int exec_from_guest(struct task *task, int dirfd, const char *name, guest_addr argv, guest_addr envp, int flags);

/*
 * The first program of a task whose thread is fresh from platform_spawn, and whose mm is NULL. `name` is a path: PATH
 * is not searched, and the call may be repeated after an error. The vectors end in NULL.
 */
int exec_first(struct task *task, const char *name, const char *const *argv, const char *const *envp);

/* Commands that the sentry carries out itself, so that they need no program in the guest: the guest's side of `cp`. */
#pragma once

#include "gofer/protocol/launcher.h"

struct task;

/*
 * Runs on the fiber of a task that has no program, with that task's rights and view of the files. `socket` is a host
 * stream socket, which stays the caller's. Returns the exit code.
 */
int builtin_run(struct task *task, const struct command *command, int socket);

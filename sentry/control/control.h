/*
 * The sentry's side of the launcher's commands (gofer/protocol/launcher.h): it starts the first command and those of
 * `exec`, passes on signals, and reports each command's end.
 */
#pragma once

#include "base/error.h"

struct kernel;

/* Watches the launcher's socket on the kernel's loop. The sandbox ends when that socket closes. */
int control_init(struct kernel *kernel, struct error *error);
void control_destroy(struct kernel *kernel);

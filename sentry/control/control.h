/*
 * The sentry's side of the launcher's commands (gofer/protocol/launcher.h): it starts the first command and those of
 * `exec`, passes on signals, and reports each command's end.
 */
#pragma once

#include "base/error.h"
#include "base/wire.h"

struct kernel;

/* Watches the launcher's socket on the kernel's loop. The sandbox ends when that socket closes. */
int control_init(struct kernel *kernel, struct error *error);
void control_destroy(struct kernel *kernel);

/* Reports the end of each command that has exited, without waiting for its output any longer. */
void control_stop_lingering(struct kernel *kernel);

/* How many host descriptors the sentry was started with room for. */
uint64_t control_descriptor_limit(const struct kernel *kernel);

/* Sends an enum sentry_notice. It blocks the thread while the launcher is behind, so that no event is lost. */
void control_notify(struct kernel *kernel, const struct wire_writer *notice);

/* The commands that the launcher has started and that have not yet ended. */
#pragma once

#include "base/list.h"
#include "gofer/protocol/launcher.h"

struct kernel;

/* Sets those of `fds` that it takes over to -1. The launcher hears of the command's end, or of its failure. */
void command_start(struct kernel *kernel, struct list *commands, uint32_t id, int fds[static SPAWN_FD_COUNT]);

/* Does nothing if the command has ended, but for SIGNAL_SCOPE_COMMAND. */
void command_signal(struct kernel *kernel, struct list *commands, uint32_t id, uint32_t signo, enum signal_scope scope);

/* Reports the end of each command that has exited, without waiting for its output any longer. */
void commands_stop_lingering(struct list *commands);

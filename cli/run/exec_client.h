/* Stands in for one more command in a running sandbox: lends it our streams, and passes on signals. */
#pragma once

#include "launcher/sandbox.h"

/* `socket` is connected to the sandbox's exec server. Waits for the command's end. Returns 0 or -1. */
int exec_client_run(int socket, struct command *command, bool force_terminal, struct command_end *end,
                    struct error *error);

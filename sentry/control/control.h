/*
 * The sentry's side of the launcher's commands (gofer/protocol/launcher.h): it starts the first command and those of
 * `exec`, passes on signals and window sizes, and reports each command's end.
 */
#pragma once

struct kernel;

/* Takes both of the launcher's sockets, and watches the first on the kernel's loop. Returns 0 or a negative errno. */
int control_init(struct kernel *kernel, int command_socket, int service_socket);
void control_destroy(struct kernel *kernel);

/* The far side of the terminal that stands for the user's: see gofer/protocol/terminal.h. Nothing here waits. */
#pragma once

#include "sentry/vfs/file.h"

struct relay;
struct tty;

/* Takes over `socket`. Hands back a reference to a new terminal, and one to its open slave. */
int relay_open(struct kernel *kernel, int socket, struct tty **terminal, struct file **slave);
/* Hangs the terminal up, and frees the relay. */
void relay_close(struct relay *relay);

/* Sends what there is to send, as far as the socket takes it. */
void relay_pump(struct relay *relay);
/* A guest has found no input, by reading or else by polling. */
void relay_want_input(struct relay *relay, bool is_reading);
/* A guest has changed the mode or the foreground: from now on the line discipline is ours. */
void relay_take(struct relay *relay);
/* Whether a shell of the user's may be there to continue a command that stops. */
bool relay_can_suspend(const struct relay *relay);
/* If the command has stopped, asks the user's side to suspend the whole run. */
void relay_notice_stop(struct relay *relay);

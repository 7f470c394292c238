/* Terminals, as the rest of the kernel sees them. Every terminal is a pseudo-terminal under /dev/pts. */
#pragma once

#include "base/error.h"

struct inode;
struct kernel;
struct process;
struct session;
struct tty;

int ttys_init(struct kernel *kernel, struct error *error);
void ttys_destroy(struct kernel *kernel);

/* A new reference to the root of the sandbox's one devpts. 0 or -ENOMEM. */
int devpts_root(struct kernel *kernel, struct inode **root);

struct tty *tty_get(struct tty *tty);
/* NULL is allowed. */
void tty_put(struct tty *tty);

/* Gives a new session's leader the terminal, with its group in the foreground. */
void tty_make_controlling(struct tty *tty, struct process *leader);

/* Call once a session's leader has ended: hangs up the foreground group. */
void tty_end_session(struct session *session);

/* tty_nr and tpgid of /proc/PID/stat: 0 and -1 for a process without a controlling terminal. */
int tty_device_of(const struct process *process);
int tty_foreground_of(const struct process *process);

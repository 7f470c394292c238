/* The terminal devices, for the table in sentry/fs/dev/. Each opens `node`, and none waits. */
#pragma once

#include "sentry/vfs/file.h"

#define TTY_AUXILIARY_MAJOR 5
#define TTY_CONTROLLING_MINOR 0
#define TTY_MULTIPLEXER_MINOR 2
#define TTY_SLAVE_MAJOR 136

/* /dev/ptmx */
int tty_open_master(struct task *task, struct inode *node, int flags, struct file **result);
/* /dev/pts/N */
int tty_open_slave(struct task *task, struct inode *node, int flags, struct file **result);
/* /dev/tty */
int tty_open_controlling(struct task *task, struct inode *node, int flags, struct file **result);

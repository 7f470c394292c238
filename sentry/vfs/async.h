/*
 * Signal-driven I/O: the owner of a file (F_SETOWN), and the SIGIO that O_ASYNC sends it.
 */
#pragma once

#include "sentry/vfs/file.h"

/* Starts or stops the signals, and sets O_ASYNC to match. Does nothing to a file that is always ready. */
int file_async_enable(struct task *task, struct file *file, int fd, bool enable);
/* An id of 0 clears the owner. 0, -EINVAL, -ESRCH or -ENOMEM. */
int file_set_owner(struct task *task, struct file *file, struct f_owner_ex owner);
struct f_owner_ex file_owner(const struct file *file);
/* 0 means a plain SIGIO. */
int file_set_signal(struct file *file, int signo);
int file_signal(const struct file *file);
/* Signals the owner, if there is one. `reason` is POLL_IN, POLL_OUT, POLL_MSG or POLL_HUP. */
void file_signal_owner(const struct file *file, int fd, int reason);
void file_async_free(struct file *file);

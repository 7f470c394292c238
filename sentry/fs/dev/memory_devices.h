/* The devices that have no state: /dev/null and its kin. Each returns 0 or -ENOMEM. */
#pragma once

#include "sentry/vfs/file.h"

int null_open(struct task *task, struct inode *node, int flags, struct file **result);
int zero_open(struct task *task, struct inode *node, int flags, struct file **result);
int full_open(struct task *task, struct inode *node, int flags, struct file **result);
int random_open(struct task *task, struct inode *node, int flags, struct file **result);

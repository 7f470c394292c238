/* /dev, and the character devices that a node of any filesystem may name. None of them reaches a host device. */
#pragma once

#include "sentry/vfs/file.h"

struct kernel;

/* Mounts a tmpfs with the usual nodes and links on the existing folder `guest_path`, and devpts beneath it. */
int dev_mount(struct kernel *kernel, const char *guest_path);

/* Opens the device that a character or block node names. -ENXIO if there is none such. Never waits. */
int device_open(struct task *task, struct inode *node, int flags, struct file **result);

/* epoll. Collecting events costs time for those that were raised, not for all that are watched. */
#pragma once

#include <sys/epoll.h>

#include "sentry/vfs/file.h"

/* NULL when out of memory. */
struct file *epoll_new(struct kernel *kernel);

bool file_is_epoll(const struct file *file);

/* epoll_ctl, from the point where both files have been found. `event` is not read for EPOLL_CTL_DEL. Never waits. */
int epoll_control(struct task *task, struct file *file, int operation, int fd, struct file *target,
                  const struct epoll_event *event);

/* Waits for events and writes at most `most` of them. Returns how many, 0 at the deadline, -EINTR or -EFAULT. */
long epoll_collect(struct task *task, struct file *file, guest_addr events, int most, int64_t deadline);

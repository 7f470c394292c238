/* The mappings that a guest cannot make by itself: of files, and of shared memory. All of these may park. */
#pragma once

#include "platform/platform.h"

struct file;
struct task;

/* mmap's arguments. */
struct map_request {
    uint64_t address, length;
    uint64_t protection, flags;
    uint64_t fd, offset;
};

/* Each returns the address, a negative errno, or PLATFORM_CONTINUED for the handler to return. */
long map_file(struct task *task, struct file *file, const struct map_request *request);
long map_anonymous(struct task *task, const struct map_request *request);

/* Whether the sentry must see its code being mapped, to redirect its syscall sites. Never parks. */
bool map_is_c_library(const struct file *file);

/* Maps a host descriptor of the sentry's, whose access mode is the only guard. Never gives PLATFORM_CONTINUED. */
long map_host_descriptor(struct task *task, int host_fd, const struct map_request *request);

/* Makes one of the native memory calls that take an address, a length and a value. */
long map_call_on_range(struct task *task, long number, uint64_t address, uint64_t length, uint64_t value);
/* mprotect. Code that becomes writable is first made as it is in its file. */
long map_protect(struct task *task, uint64_t address, uint64_t length, uint64_t protection);
/* 0, or -ENOMEM if a page of the range is not mapped. `address` is the start of a page. */
int map_check_range(struct task *task, uint64_t address, uint64_t length);

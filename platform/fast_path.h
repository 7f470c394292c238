/* The fast path: the ways in which a guest's libc avoids the cost of a trap. None holds any authority.
 *
 * Hot syscall sites are redirected to the stub. While the sentry is awake on another core, the stub posts the call in
 * shared memory, and it is served like any other. And the stub answers by itself where the sentry has published a
 * fact about a name, or has lent it the state (see loan.h). In every other case it makes the real syscall. */
#pragma once

#include "platform/platform.h"

/* Says that these bytes of the thread's address space are a private mapping of libc's code, which may be patched. */
void platform_mark_libc(struct platform_thread *thread, guest_addr start, size_t size);

/* A posted call skips the syscall instruction, and any breakpoint on it. So a thread that has a debugger posts none,
 * and patches no code that the debugger may hold a copy of. Cheap. */
void platform_set_debugged(struct platform_thread *thread, bool is_debugged);

/* The string at `address`, if it came with the call that the thread is in. Otherwise NULL. */
const char *platform_posted_string(const struct platform_thread *thread, guest_addr address);

enum name_fact {
    NAME_IS_MISSING = 1, /* a look-up gives ENOENT whether or not it follows a last link */
    NAME_IS_NO_LINK,     /* readlink gives EINVAL */
};

/* Publishes a fact about an absolute path, spelt as a guest spelt it. It is dropped if there is no room. */
void platform_publish_name(struct platform *platform, const char *path, enum name_fact fact);
/* Withdraws every fact, at once and cheaply. Call it before the change that would make one untrue returns. */
void platform_forget_names(struct platform *platform);
/* Whether the facts hold for this thread, and nobody needs to see the calls that they answer. Cheap; off at first. */
void platform_share_names(struct platform_thread *thread, bool share);

/* The host calls of a guest, from which its seccomp filter is built. Any other call, and any of these with other
 * arguments, raises SIGSYS in the sentry's hands, and the host can never run it. */
#pragma once

#include "base/confine.h"

/* The host runs these at once. They concern only the guest's own memory and time. */
extern const struct host_call guest_native_calls[];
/* These stop for the sentry, which may set their arguments and let the host run them. */
extern const struct host_call guest_traced_calls[];
/* These are notified, beside the rows that the syscall table marks so. On the ptrace platform they are traced. */
extern const struct host_call guest_notified_calls[];

/* Where the sentry's process begins. */
#pragma once

#include "base/confine.h"
#include "base/parcel.h"
#include "sentry/core/config.h"

struct syscall_table;

parcel_packer sentry_pack;

/*
 * For base/spawn.h. `config` has no policy yet. One that is to be isolated answers with a byte once it is, or else
 * exits with 1. Then it waits for a second, complete one.
 */
int sentry_main(struct sentry_config *config, const struct syscall_table *syscalls, const struct filters *filters);

extern const struct host_call sentry_host_calls[];

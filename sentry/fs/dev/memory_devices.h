/* The devices that have no state: /dev/null and its kin. */
#pragma once

#include "sentry/vfs/file.h"

extern const struct file_ops null_device_ops, zero_device_ops, full_device_ops, random_device_ops;

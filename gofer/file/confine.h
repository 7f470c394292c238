/* The host syscalls that the file gofer may make. */
#pragma once

#include "base/confine.h"

extern const struct host_call file_gofer_host_calls[];

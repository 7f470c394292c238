/* The file operations of the host's side of a copy. The caller adds the stream's. */
#pragma once

#include "copy/copy.h"

/* All but `send` and `receive`. */
extern const struct copy_ops copy_host_files;

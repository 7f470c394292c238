/* The files that a run's guests opened with their secrets masked. Each is told of once. Zeroed is empty. */
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"
#include "support/strings.h"

struct masked_files {
    struct strings paths; /* the guest's; bounded */
    size_t said;
};

void masked_files_add(struct masked_files *files, const char *path);

/* One line that names those that have not been told, if any, and the flag that shows one. */
void masked_files_explain(struct masked_files *files, const struct policy *policy, struct strings *lines);

/* The files that a run's guests opened with their secrets masked. Each is told of once. Zeroed is empty. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "policy/policy.h"
#include "support/strings.h"

struct masked_files {
    struct strings paths; /* the guest's; bounded */
    size_t said;
};

void masked_files_add(struct masked_files *files, const char *path);

/* One line that names the files from the index `first` on, and the flag that shows one. Nothing if there are none. */
void masked_files_describe(const struct masked_files *files, size_t first, const struct policy *policy,
                           struct buffer *line);

/* Says those that it has not said yet. */
void masked_files_say(struct masked_files *files, const struct policy *policy);

json_t *masked_files_to_json(const struct masked_files *files);

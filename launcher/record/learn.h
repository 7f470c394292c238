/* --learn: the smallest policy that covers what a run used of what it was granted. A zeroed learner is empty. */
#pragma once

#include "policy/event.h"
#include "settings/settings.h"
#include "support/json.h"

struct mount_use {
    bool is_used, is_written;
    char *common_path; /* the deepest guest path at or beneath which all that was used lies */
};

struct learner {
    struct mount_use *uses; /* by index in the policy's mounts */
    size_t use_count;
    json_t *connected, *listened; /* objects used as ordered sets */
    bool failed;
};

void learner_take(struct learner *learner, const struct settings *settings, const struct event *event);

/* Takes over `refused`. NULL when out of memory. */
json_t *learner_policy(const struct learner *learner, const struct settings *settings, json_t *refused);

void learner_free(struct learner *learner);

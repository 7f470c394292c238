/* The host's own bound on which files the gofer can reach, in case the gofer itself is subverted. */
#include "base/confine.h"
#include "base/memory.h"
#include "gofer/file/server.h"

static bool may_move_between_folders(const struct policy *policy)
{
    for (size_t i = 0; i < policy->mount_count; i++) {
        const struct policy_mount *mount = &policy->mounts[i];
        if (mount->kind == POLICY_MOUNT_HOST && mount->writes == POLICY_WRITES_THROUGH && !mount->is_file)
            return true;
    }
    return false;
}

int confine_to_trees(const struct server *server)
{
    const struct policy *policy = server->policy;
    AUTO_FREE struct landlock_grant *grants = mem_alloc_array(policy->mount_count + 3, sizeof *grants);
    size_t count = 0;

    if (!grants)
        return -ENOMEM;
    /* Whatever it grants, a domain of the first version refuses every rename and link into another folder. */
    if (may_move_between_folders(policy) && landlock_version() < LANDLOCK_WITH_MOVES)
        return 0;
    for (size_t i = 0; i < policy->mount_count; i++) {
        enum policy_writes writes = policy->mounts[i].writes;
        if (server->roots[i] >= 0)
            grants[count++] = (struct landlock_grant){ server->roots[i], writes == POLICY_WRITES_THROUGH };
    }
    if (server->config->store.layers >= 0)
        grants[count++] = (struct landlock_grant){ server->config->store.layers, false };
    if (server->config->store.run >= 0)
        grants[count++] = (struct landlock_grant){ server->config->store.run, policy->holding.record };
    if (server->spill >= 0)
        grants[count++] = (struct landlock_grant){ server->spill, true };
    int result = confine_landlock(grants, count, false);
    return result == -ENOSYS ? 0 : result;
}

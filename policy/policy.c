#include "policy/policy.h"

#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"

static bool own_text(char **text)
{
    return !*text || (*text = mem_strdup(*text));
}

static void free_mount(struct policy_mount *mount)
{
    mem_free(mount->guest_path);
    mem_free(mount->host_path);
    mem_free(mount->held_directory);
    mem_free(mount->text);
}

int policy_add_mount(struct policy *policy, const struct policy_mount *mount)
{
    struct policy_mount *mounts = mem_resize(policy->mounts, (policy->mount_count + 1) * sizeof(*mounts));
    if (!mounts)
        return -ENOMEM;
    policy->mounts = mounts;

    struct policy_mount copy = *mount;
    bool owned = own_text(&copy.guest_path);
    owned &= own_text(&copy.host_path);
    owned &= own_text(&copy.held_directory);
    owned &= own_text(&copy.text);
    if (!owned) {
        free_mount(&copy);
        return -ENOMEM;
    }
    mounts[policy->mount_count++] = copy;
    return 0;
}

void policy_remove_mount(struct policy *policy, size_t index)
{
    struct policy_mount *mount = &policy->mounts[index];

    free_mount(mount);
    memmove(mount, mount + 1, (--policy->mount_count - index) * sizeof(*mount));
}

/* An insertion sort, since it is stable and the list is short. */
void policy_sort_mounts(struct policy *policy)
{
    struct policy_mount *mounts = policy->mounts;

    for (size_t next = 1; next < policy->mount_count; next++) {
        struct policy_mount moved = mounts[next];
        size_t place = next;

        for (; place > 0 && strcmp(mounts[place - 1].guest_path, moved.guest_path) > 0; place--)
            mounts[place] = mounts[place - 1];
        mounts[place] = moved;
    }
    for (size_t index = policy->mount_count; index-- > 1;)
        if (strcmp(mounts[index - 1].guest_path, mounts[index].guest_path) == 0)
            policy_remove_mount(policy, index - 1);
}

const struct policy_mount *policy_mount_of(const struct policy *policy, const char *guest_path)
{
    for (size_t index = policy->mount_count; index-- > 0;) {
        const struct policy_mount *mount = &policy->mounts[index];

        if (mount->kind != POLICY_MOUNT_FOLDER && path_text_beneath(guest_path, mount->guest_path))
            return mount;
    }
    return NULL;
}

int policy_add_restriction(struct policy *policy, const char *guest_path, bool hides)
{
    struct policy_restriction *all = mem_resize(policy->restrictions, (policy->restriction_count + 1) * sizeof(*all));
    if (!all)
        return -ENOMEM;
    policy->restrictions = all;

    char *copy = mem_strdup(guest_path);
    if (!copy)
        return -ENOMEM;
    all[policy->restriction_count++] = (struct policy_restriction){ .guest_path = copy, .hides = hides };
    return 0;
}

int policy_add_hide(struct policy *policy, enum policy_hide_reason reason, bool is_glob, const char *pattern)
{
    struct policy_hide *hides = mem_resize(policy->hides, (policy->hide_count + 1) * sizeof(*hides));
    if (!hides)
        return -ENOMEM;
    policy->hides = hides;

    char *copy = mem_strdup(pattern);
    if (!copy)
        return -ENOMEM;
    hides[policy->hide_count++] = (struct policy_hide){ .reason = reason, .is_glob = is_glob, .pattern = copy };
    return 0;
}

const struct policy_hide *policy_hide_of(const struct policy *policy, const char *host_path)
{
    for (size_t index = 0; index < policy->hide_count; index++) {
        const struct policy_hide *hide = &policy->hides[index];

        if (hide->is_glob ? path_text_matches(hide->pattern, host_path) : strcmp(hide->pattern, host_path) == 0)
            return hide;
    }
    return NULL;
}

const struct policy_hide *policy_hide_above(const struct policy *policy, const char *host_path)
{
    char path[PATH_MAX];
    const struct policy_hide *hide = NULL;

    for (bool more = path_text_join(path, "/", host_path); more && !hide; more = path_text_go_up(path))
        hide = policy_hide_of(policy, path);
    return hide;
}

static bool may_hide_in(const struct policy_hide *hide, const char *host_folder)
{
    if (hide->is_glob)
        return path_text_may_match_in(hide->pattern, host_folder);

    const char *rest = path_text_beneath(hide->pattern, host_folder);
    return rest && *rest && !strchr(rest, '/');
}

bool policy_may_hide_in(const struct policy *policy, const char *host_folder)
{
    for (size_t index = 0; index < policy->hide_count; index++)
        if (may_hide_in(&policy->hides[index], host_folder))
            return true;
    return false;
}

void policy_destroy(struct policy *policy)
{
    for (size_t index = 0; index < policy->mount_count; index++)
        free_mount(&policy->mounts[index]);
    for (size_t index = 0; index < policy->hide_count; index++)
        mem_free(policy->hides[index].pattern);
    for (size_t index = 0; index < policy->restriction_count; index++)
        mem_free(policy->restrictions[index].guest_path);
    mem_free(policy->restrictions);
    mem_free(policy->mounts);
    mem_free(policy->hides);
    mem_free(policy->spill_directory);
    mem_free(policy->identity.groups);
    mem_free(policy->identity.hostname);
    mem_free(policy->seccomp_program);
    net_policy_destroy(&policy->net);
    *policy = (struct policy){ 0 };
}

#include "policy/policy.h"

#include <string.h>

#include "base/memory.h"
#include "policy/path_text.h"

/* Beyond this, a pass over the rules costs more than asking about each entry of a usual folder. */
#define MOST_HIDES_WORTH_A_PASS 512

static bool own_text(char **text)
{
    return !*text || (*text = mem_strdup(*text));
}

static void free_mount(struct policy_mount *mount)
{
    mem_free(mount->guest_path);
    mem_free(mount->host_path);
    mem_free(mount->text);
}

int policy_add_mount(struct policy *policy, const struct policy_mount *mount)
{
    if (!MAKE_ROOM(policy->mounts, policy->mount_count))
        return -ENOMEM;

    struct policy_mount copy = *mount;
    bool owned = own_text(&copy.guest_path);
    owned &= own_text(&copy.host_path);
    owned &= own_text(&copy.text);
    if (!owned) {
        free_mount(&copy);
        return -ENOMEM;
    }
    policy->mounts[policy->mount_count++] = copy;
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
    if (!MAKE_ROOM(policy->restrictions, policy->restriction_count))
        return -ENOMEM;

    char *copy = mem_strdup(guest_path);
    if (!copy)
        return -ENOMEM;
    policy->restrictions[policy->restriction_count++] =
        (struct policy_restriction){ .guest_path = copy, .hides = hides };
    return 0;
}

int policy_add_hide(struct policy *policy, enum policy_hide_reason reason, bool is_glob, const char *pattern)
{
    if (!MAKE_ROOM(policy->hides, policy->hide_count))
        return -ENOMEM;

    AUTO_FREE char *copy = mem_strdup(pattern);
    if (!copy || glob_set_add(&policy->hide_index, copy, is_glob, policy->hide_count) < 0)
        return -ENOMEM;
    policy->hides[policy->hide_count++] =
        (struct policy_hide){ .reason = reason, .is_glob = is_glob, .pattern = TAKE(copy) };
    return 0;
}

int policy_add_show(struct policy *policy, const char *glob)
{
    if (!MAKE_ROOM(policy->shows, policy->show_count))
        return -ENOMEM;

    AUTO_FREE char *copy = mem_strdup(glob);
    if (!copy || glob_set_add(&policy->show_index, copy, true, policy->show_count) < 0)
        return -ENOMEM;
    policy->shows[policy->show_count++] = TAKE(copy);
    return 0;
}

int policy_add_linked_credential(struct policy *policy, struct policy_file file)
{
    if (!MAKE_ROOM(policy->linked_credentials, policy->linked_credential_count))
        return -ENOMEM;
    policy->linked_credentials[policy->linked_credential_count++] = file;
    return 0;
}

bool policy_is_linked_credential(const struct policy *policy, struct policy_file file)
{
    for (size_t index = 0; index < policy->linked_credential_count; index++)
        if (memcmp(&policy->linked_credentials[index], &file, sizeof(file)) == 0)
            return true;
    return false;
}

bool policy_has_guest_content(const struct policy *policy, uint64_t digest)
{
    for (size_t index = 0; index < policy->guest_content_count; index++)
        if (policy->guest_contents[index] == digest)
            return true;
    return false;
}

const struct policy_hide *policy_hide_of(const struct policy *policy, const char *host_path)
{
    long index = glob_set_find(&policy->hide_index, host_path);

    return index < 0 ? NULL : &policy->hides[index];
}

static long find_at_or_above(const struct glob_set *set, const char *host_path)
{
    char path[PATH_MAX];
    long index = -1;

    for (bool more = set->rules.count && path_text_join(path, "/", host_path); more && index < 0;
         more = path_text_go_up(path))
        index = glob_set_find(set, path);
    return index;
}

bool policy_shows(const struct policy *policy, const char *host_path)
{
    return find_at_or_above(&policy->show_index, host_path) >= 0;
}

const struct policy_hide *policy_hide_above(const struct policy *policy, const char *host_path)
{
    long index = find_at_or_above(&policy->hide_index, host_path);

    return index < 0 ? NULL : &policy->hides[index];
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
    if (policy->hide_count > MOST_HIDES_WORTH_A_PASS)
        return true;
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
    glob_set_destroy(&policy->hide_index);
    for (size_t index = 0; index < policy->show_count; index++)
        mem_free(policy->shows[index]);
    mem_free(policy->shows);
    glob_set_destroy(&policy->show_index);
    mem_free(policy->linked_credentials);
    mem_free(policy->guest_contents);
    mem_free(policy->spill_directory);
    mem_free(policy->identity.groups);
    mem_free(policy->identity.hostname);
    mem_free(policy->seccomp_program);
    net_policy_destroy(&policy->net);
    *policy = (struct policy){ 0 };
}

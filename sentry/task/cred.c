/* Making, sharing and asking credentials, and how exec changes them. */
#include "sentry/task/cred.h"

#include <linux/securebits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static struct cred *duplicate(const struct cred *cred, const uint32_t *groups, size_t count)
{
    struct cred *copy = mem_alloc(sizeof *copy + count * sizeof *groups);
    if (!copy)
        return NULL;
    *copy = *cred;
    copy->references = 1;
    copy->group_count = count;
    if (count > 0)
        memcpy(copy->groups, groups, count * sizeof *groups);
    return copy;
}

/* Heapsort, because glibc's qsort asks the host about its memory for a long array. */
static void sift_down(uint32_t *ids, size_t root, size_t count)
{
    for (size_t child; (child = 2 * root + 1) < count; root = child) {
        if (child + 1 < count && ids[child + 1] > ids[child])
            child++;
        if (ids[root] >= ids[child])
            return;
        uint32_t moved = ids[root];
        ids[root] = ids[child];
        ids[child] = moved;
    }
}

static void sort_ids(uint32_t *ids, size_t count)
{
    for (size_t root = count / 2; root-- > 0;)
        sift_down(ids, root, count);
    while (count-- > 1) {
        uint32_t largest = ids[0];
        ids[0] = ids[count];
        ids[count] = largest;
        sift_down(ids, 0, count);
    }
}

struct cred *cred_copy_with_groups(const struct cred *cred, const uint32_t *groups, size_t count)
{
    struct cred *copy = duplicate(cred, groups, count);
    if (copy)
        sort_ids(copy->groups, count);
    return copy;
}

static struct cred *cred_copy(const struct cred *cred)
{
    return duplicate(cred, cred->groups, cred->group_count);
}

struct cred *cred_new(const struct policy_identity *identity)
{
    uint64_t bounding = identity->capabilities & CRED_ALL_CAPABILITIES;
    uint64_t inheritable = identity->inheritable_capabilities & bounding;
    uint64_t ambient = identity->ambient_capabilities & inheritable & ~identity->withheld_capabilities;
    uint64_t held = identity->uid == 0 ? bounding & ~identity->withheld_capabilities : ambient;
    struct cred model = {
        .uid = { identity->uid, identity->uid, identity->uid, identity->uid },
        .gid = { identity->gid, identity->gid, identity->gid, identity->gid },
        .permitted = held,
        .effective = held,
        .inheritable = inheritable,
        .bounding = bounding,
        .ambient = ambient,
    };
    return cred_copy_with_groups(&model, identity->groups, identity->group_count);
}

const struct cred *cred_get(const struct cred *cred)
{
    ((struct cred *)cred)->references++;
    return cred;
}

void cred_put(const struct cred *cred)
{
    struct cred *counted = (struct cred *)cred;
    if (counted && --counted->references == 0)
        mem_free(counted);
}

bool cred_in_group(const struct cred *cred, uint32_t gid)
{
    return gid == cred->gid.fs || bsearch(&gid, cred->groups, cred->group_count, sizeof gid, compare_ids);
}

bool cred_owns(const struct cred *cred, uint32_t uid)
{
    return cred->uid.fs == uid || cred_has_capability(cred, CAP_FOWNER);
}

struct cred *cred_copy_for_access(const struct cred *cred)
{
    struct cred *copy = cred_copy(cred);
    if (!copy)
        return NULL;
    copy->uid.fs = cred->uid.real;
    copy->gid.fs = cred->gid.real;
    if (!(cred->securebits & SECBIT_NO_SETUID_FIXUP))
        copy->effective = cred->uid.real == 0 ? cred->permitted : 0;
    return copy;
}

int cred_for_exec(const struct task *task, const struct program_privileges *program, const struct cred **result,
                  bool *is_secure)
{
    const struct cred *old = task->cred;
    const struct file_capabilities *file = &program->capabilities;
    uint64_t from_file = (file->permitted & old->bounding) | (file->inheritable & old->inheritable);

    if (file->is_effective && (file->permitted & ~from_file))
        return -EPERM;
    struct cred *new = cred_copy(old);
    if (!new)
        return -ENOMEM;

    /* A tracer could make a privileged program do anything. */
    bool may_gain = !task->no_new_privileges && !task->ptrace;
    if (may_gain && program->uid != CRED_NO_ID)
        new->uid.effective = program->uid;
    if (may_gain && program->gid != CRED_NO_ID)
        new->gid.effective = program->gid;
    new->uid.saved = new->uid.fs = new->uid.effective;
    new->gid.saved = new->gid.fs = new->gid.effective;

    /* A set-user-id program that has capabilities of its own gets only those. */
    bool root_counts = !(old->securebits & SECBIT_NOROOT) && (!file->is_present || new->uid.real == 0);
    bool is_root = root_counts && (new->uid.real == 0 || new->uid.effective == 0);
    new->permitted = is_root ? old->bounding | old->inheritable : from_file;
    if (!may_gain)
        new->permitted &= old->permitted;

    *is_secure = new->uid.effective != old->uid.real || new->gid.effective != old->gid.real;
    if (*is_secure || file->is_present)
        new->ambient = 0;
    *is_secure |= new->uid.real != 0 && (file->is_effective || new->permitted);
    new->permitted |= new->ambient;
    bool starts_in_force = file->is_effective || (root_counts && (new->uid.effective == 0));
    new->effective = starts_in_force ? new->permitted : new->ambient;
    new->securebits &= ~SECBIT_KEEP_CAPS;
    *result = new;
    return 0;
}

void task_set_cred(struct task *task, const struct cred *cred)
{
    const struct cred *old = task->cred;

    if (cred->uid.effective != old->uid.effective || cred->gid.effective != old->gid.effective ||
        cred->uid.fs != old->uid.fs || cred->gid.fs != old->gid.fs || (cred->permitted & ~old->permitted)) {
        task->process->is_dumpable = false;
        task->parent_death_signal = 0;
    }
    task->cred = cred;
    cred_put(old);
}

bool task_has_capability(const struct task *task, int capability)
{
    if (cred_has_capability(task->cred, capability))
        return true;
    observe_lacking_capability(task, capability);
    return false;
}

bool id_set_is_only(const struct id_set *ids, uint32_t id)
{
    return ids->real == id && ids->effective == id && ids->saved == id;
}

bool task_may_inspect(const struct task *viewer, const struct task *target, enum inspect_mode mode)
{
    const struct cred *own = viewer->cred;
    const struct cred *other = target->cred;
    bool by_fs = mode == INSPECT_BY_FS_IDS;

    if (viewer->process == target->process || cred_has_capability(own, CAP_SYS_PTRACE))
        return true;
    return id_set_is_only(&other->uid, by_fs ? own->uid.fs : own->uid.real) &&
           id_set_is_only(&other->gid, by_fs ? own->gid.fs : own->gid.real) && target->process->is_dumpable &&
           !(other->permitted & ~(by_fs ? own->effective : own->permitted));
}

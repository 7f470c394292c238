/* The rules of credentials(7) and capabilities(7) for a task that changes its own. */
#include "sentry/task/identity.h"

#include <linux/securebits.h>

#include "sentry/task/task.h"

#define CAPABILITY_BIT(capability) (UINT64_C(1) << (capability))

/* What follows the filesystem user id to and from root. */
#define FILE_CAPABILITIES                                                                                 \
    (CAPABILITY_BIT(CAP_CHOWN) | CAPABILITY_BIT(CAP_DAC_OVERRIDE) | CAPABILITY_BIT(CAP_DAC_READ_SEARCH) | \
     CAPABILITY_BIT(CAP_FOWNER) | CAPABILITY_BIT(CAP_FSETID) | CAPABILITY_BIT(CAP_LINUX_IMMUTABLE) |      \
     CAPABILITY_BIT(CAP_MKNOD) | CAPABILITY_BIT(CAP_MAC_OVERRIDE))

/* `model` is a plain copy of the task's cred, edited, which lacks the groups. */
static int install(struct task *task, const struct cred *model)
{
    struct cred *cred = cred_copy_with_groups(model, task->cred->groups, task->cred->group_count);
    if (!cred)
        return -ENOMEM;
    task_set_cred(task, cred);
    return 0;
}

static bool may_take_any_id(const struct task *task, enum id_family family)
{
    return task_has_capability(task, family == IDS_USER ? CAP_SETUID : CAP_SETGID);
}

static void follow_user_change(struct cred *new, const struct cred *old)
{
    if (old->securebits & SECBIT_NO_SETUID_FIXUP)
        return;
    if (id_set_holds(&old->uid, 0) && !id_set_holds(&new->uid, 0)) {
        if (!(old->securebits & SECBIT_KEEP_CAPS))
            new->permitted = new->effective = 0;
        new->ambient = 0;
    }
    if ((old->uid.effective == 0) != (new->uid.effective == 0))
        new->effective = new->uid.effective == 0 ? new->permitted : 0;
}

static int install_ids(struct task *task, enum id_family family, uint32_t real, uint32_t effective, uint32_t saved)
{
    struct cred new = *task->cred;
    struct id_set *ids = family == IDS_USER ? &new.uid : &new.gid;

    if (real != CRED_NO_ID)
        ids->real = real;
    if (effective != CRED_NO_ID)
        ids->effective = effective;
    if (saved != CRED_NO_ID)
        ids->saved = saved;
    ids->fs = ids->effective;
    follow_user_change(&new, task->cred);
    return install(task, &new);
}

int identity_set_id(struct task *task, enum id_family family, uint32_t id)
{
    const struct id_set *ids = cred_ids(task->cred, family);

    if (id == CRED_NO_ID)
        return -EINVAL;
    if (may_take_any_id(task, family))
        return install_ids(task, family, id, id, id);
    if (id != ids->real && id != ids->saved)
        return -EPERM;
    return install_ids(task, family, CRED_NO_ID, id, CRED_NO_ID);
}

int identity_set_real_effective(struct task *task, enum id_family family, uint32_t real, uint32_t effective)
{
    const struct id_set *ids = cred_ids(task->cred, family);
    bool real_is_allowed = real == CRED_NO_ID || real == ids->real || real == ids->effective;
    bool effective_is_allowed = effective == CRED_NO_ID || id_set_holds(ids, effective);

    if (!(real_is_allowed && effective_is_allowed) && !may_take_any_id(task, family))
        return -EPERM;
    uint32_t saved = CRED_NO_ID;
    if (real != CRED_NO_ID || (effective != CRED_NO_ID && effective != ids->real))
        saved = effective == CRED_NO_ID ? ids->effective : effective;
    return install_ids(task, family, real, effective, saved);
}

int identity_set_all(struct task *task, enum id_family family, uint32_t real, uint32_t effective, uint32_t saved)
{
    const uint32_t wanted[] = { real, effective, saved };

    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        bool is_new = wanted[i] != CRED_NO_ID && !id_set_holds(cred_ids(task->cred, family), wanted[i]);
        if (is_new && !may_take_any_id(task, family))
            return -EPERM;
    }
    return install_ids(task, family, real, effective, saved);
}

int identity_set_fs_id(struct task *task, enum id_family family, uint32_t id)
{
    struct cred new = *task->cred;
    struct id_set *ids = family == IDS_USER ? &new.uid : &new.gid;

    if (id == CRED_NO_ID)
        return -EINVAL;
    if (id != ids->fs && !id_set_holds(ids, id) && !may_take_any_id(task, family))
        return -EPERM;
    ids->fs = id;
    if (!(new.securebits &SECBIT_NO_SETUID_FIXUP) && (task->cred->uid.fs == 0) != (new.uid.fs == 0)) {
        new.effective &= ~FILE_CAPABILITIES;
        if (new.uid.fs == 0)
            new.effective |= new.permitted &FILE_CAPABILITIES;
    }
    return install(task, &new);
}

int identity_set_capabilities(struct task *task, uint64_t effective, uint64_t permitted, uint64_t inheritable)
{
    const struct cred *old = task->cred;
    struct cred new = *old;

    new.effective = effective &CRED_ALL_CAPABILITIES;
    new.permitted = permitted &CRED_ALL_CAPABILITIES;
    new.inheritable = inheritable &CRED_ALL_CAPABILITIES;
    new.ambient &= new.permitted &new.inheritable;

    uint64_t may_inherit = old->bounding;
    if (!cred_has_capability(old, CAP_SETPCAP))
        may_inherit &= old->permitted;
    if ((new.inheritable & ~(old->inheritable | may_inherit)) || (new.permitted & ~old->permitted) ||
        (new.effective & ~new.permitted))
        return -EPERM;
    return install(task, &new);
}

int identity_drop_bounding(struct task *task, uint64_t capability)
{
    struct cred new = *task->cred;

    if (!task_has_capability(task, CAP_SETPCAP))
        return -EPERM;
    if (capability > CAP_LAST_CAP)
        return -EINVAL;
    new.bounding &= ~CAPABILITY_BIT(capability);
    return install(task, &new);
}

int identity_set_ambient(struct task *task, uint64_t ambient)
{
    struct cred new = *task->cred;
    uint64_t may_raise = new.securebits &SECBIT_NO_CAP_AMBIENT_RAISE ? 0 : new.permitted &new.inheritable;

    if (ambient & ~(new.ambient | may_raise))
        return -EPERM;
    new.ambient = ambient;
    return install(task, &new);
}

int identity_set_securebits(struct task *task, uint64_t bits)
{
    struct cred new = *task->cred;
    uint64_t locks = new.securebits &SECURE_ALL_LOCKS;
    uint64_t frozen = locks | locks >> 1;

    if (((bits ^ new.securebits) & frozen) || (bits & ~(uint64_t)(SECURE_ALL_BITS | SECURE_ALL_LOCKS)) ||
        !task_has_capability(task, CAP_SETPCAP))
        return -EPERM;
    new.securebits = (uint32_t)bits;
    return install(task, &new);
}

int identity_set_keep_capabilities(struct task *task, bool keep)
{
    struct cred new = *task->cred;

    if (new.securebits & SECBIT_KEEP_CAPS_LOCKED)
        return -EPERM;
    new.securebits = keep ? new.securebits | SECBIT_KEEP_CAPS : new.securebits & ~SECBIT_KEEP_CAPS;
    return install(task, &new);
}

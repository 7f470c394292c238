/* How a task changes its own ids and capabilities. Each returns 0, or Linux's error and changes nothing. */
#pragma once

#include "sentry/task/cred.h"

enum id_family {
    IDS_USER,
    IDS_GROUP
};

static inline const struct id_set *cred_ids(const struct cred *cred, enum id_family family)
{
    return family == IDS_USER ? &cred->uid : &cred->gid;
}

/* setuid(), setreuid(), setresuid() and setfsuid(), and their twins for groups. CRED_NO_ID keeps an id. */
int identity_set_id(struct task *task, enum id_family family, uint32_t id);
int identity_set_real_effective(struct task *task, enum id_family family, uint32_t real, uint32_t effective);
int identity_set_all(struct task *task, enum id_family family, uint32_t real, uint32_t effective, uint32_t saved);
int identity_set_fs_id(struct task *task, enum id_family family, uint32_t id);

/* capset(), and what prctl() changes. */
int identity_set_capabilities(struct task *task, uint64_t effective, uint64_t permitted, uint64_t inheritable);
int identity_drop_bounding(struct task *task, uint64_t capability);
int identity_set_ambient(struct task *task, uint64_t ambient);
int identity_set_securebits(struct task *task, uint64_t bits);
int identity_set_keep_capabilities(struct task *task, bool keep);

/*
 * Who a task is. A cred is shared and never changes once installed: copy it, edit the copy, and task_set_cred().
 * None of it has power on the host.
 */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct policy_identity;
struct task;

#define CRED_MAX_GROUPS 65536
#define CRED_NO_ID UINT32_MAX
#define CRED_ALL_CAPABILITIES ((UINT64_C(1) << (CAP_LAST_CAP + 1)) - 1)

struct id_set {
    uint32_t real, effective, saved, fs;
};

struct cred {
    unsigned references;
    struct id_set uid, gid;
    uint64_t permitted, effective, inheritable, bounding, ambient; /* bit N is capability N */
    uint32_t securebits;
    size_t group_count;
    uint32_t groups[]; /* sorted */
};

/* These three return NULL when memory runs out. */
struct cred *cred_new(const struct policy_identity *identity);
struct cred *cred_copy_with_groups(const struct cred *cred, const uint32_t *groups, size_t count);

const struct cred *cred_get(const struct cred *cred);
/* Accepts NULL. */
void cred_put(const struct cred *cred);

static inline bool cred_has_capability(const struct cred *cred, int capability)
{
    return (cred->effective >> capability & 1) != 0;
}

/* Whether access() judges it as open() does. */
static inline bool cred_acts_as_real_user(const struct cred *cred)
{
    return cred->uid.fs == cred->uid.real && cred->gid.fs == cred->gid.real &&
           cred->effective == (cred->uid.real == 0 ? cred->permitted : 0);
}

/* Whether `gid` is the filesystem group or a supplementary one. */
bool cred_in_group(const struct cred *cred, uint32_t gid);

/* Whether the cred may act as the owner of a file: its filesystem user is `uid`, or it has CAP_FOWNER. */
bool cred_owns(const struct cred *cred, uint32_t uid);

/* A copy with the real ids as its filesystem ids and the capabilities that go with them, for access(). Or NULL. */
struct cred *cred_copy_for_access(const struct cred *cred);

/* What `setcap` gives a program. */
struct file_capabilities {
    bool is_present;
    bool is_effective; /* the program starts with all that it is permitted in force */
    uint64_t permitted, inheritable;
};

/* What a program file gives to whoever runs it, where its mount allows that. */
struct program_privileges {
    uint32_t uid, gid; /* CRED_NO_ID without the set-id bit */
    struct file_capabilities capabilities;
};

/*
 * What the task's cred becomes when it executes a file; no_new_privs is judged here. Sets `*is_secure` to AT_SECURE.
 * 0, -ENOMEM, or -EPERM if the program counts on a capability that is out of bounds.
 */
int cred_for_exec(const struct task *task, const struct program_privileges *program, const struct cred **result,
                  bool *is_secure);

/* Takes over the reference. A change of identity makes the process undumpable and clears the parent-death signal. */
void task_set_cred(struct task *task, const struct cred *cred);

bool task_has_capability(const struct task *task, int capability);

/* Whether the real, effective and saved ids all equal `id`. */
bool id_set_is_only(const struct id_set *ids, uint32_t id);

static inline bool id_set_holds(const struct id_set *ids, uint32_t id)
{
    return id == ids->real || id == ids->effective || id == ids->saved;
}

/* What the three kinds of System V IPC have in common: keys, ids, owners and permissions. Nothing here parks. */
#pragma once

#include <sys/ipc.h>

#include "base/hash.h"

struct task;

/* Embedded in each kind's own object. */
struct sysv_object {
    struct hash_node by_key;
    int id;
    key_t key;
    uint32_t uid, gid, creator_uid, creator_gid;
    uint32_t mode;
    int64_t change_time; /* in seconds */
};

/* The objects of one kind. A zeroed table is empty. */
struct sysv_table {
    struct sysv_object **slots;
    int slot_count, count;
    int next_index, sequence;
    struct hash_table by_key;
};

#define SYSV_MAX_OBJECTS 32768

/* The first half of shmget, semget and msgget. On success `*found` is the key's object, or NULL if one is to be made.
 */
MUST_USE int sysv_look_up(const struct task *task, const struct sysv_table *table, key_t key, int flags,
                          struct sysv_object **found);
/* Makes the task the object's owner, and returns its id, -ENOMEM, or -ENOSPC if there are `limit` already. */
MUST_USE int sysv_add(const struct task *task, struct sysv_table *table, struct sysv_object *object, key_t key,
                      int flags, int limit);
/* Frees the object's key for another; its id goes on working. */
void sysv_forget_key(struct sysv_table *table, struct sysv_object *object);
void sysv_remove(struct sysv_table *table, struct sysv_object *object);
/* Frees the table, not its objects. */
void sysv_table_destroy(struct sysv_table *table);

/* By id, and by the index that the *_STAT commands take. NULL if there is none. */
struct sysv_object *sysv_find(const struct sysv_table *table, int id);
struct sysv_object *sysv_at(const struct sysv_table *table, int index);
/* What the *_INFO commands return. */
int sysv_highest_index(const struct sysv_table *table);

/* `access` is a set of R_OK, W_OK and X_OK. 0 or -EACCES. */
MUST_USE int sysv_permit(const struct task *task, const struct sysv_object *object, int access);
/* Whether the task owns or made the object, or has `capability` instead. */
bool sysv_may_control(const struct task *task, const struct sysv_object *object, int capability);

/* The shared parts of IPC_STAT and IPC_SET. The second gives 0, -EPERM or -EINVAL. */
struct ipc_perm sysv_describe(const struct sysv_object *object);
MUST_USE int sysv_set(const struct task *task, struct sysv_object *object, const struct ipc_perm *permissions);

/* The time to stamp on an object. */
int64_t sysv_now(void);

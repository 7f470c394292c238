/* An id is a slot's index beneath a sequence number, so that a stale id does not name the slot's next object. */
#include "sentry/mm/sysv.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/task/task.h"

#define PERMISSION_BITS 0777
#define SEQUENCE_COUNT (INT32_MAX / SYSV_MAX_OBJECTS)
#define FIRST_SLOT_COUNT 64

int64_t sysv_now(void)
{
    return clock_now(CLOCK_REALTIME_COARSE) / NS_PER_SECOND;
}

static struct sysv_object *find_key(const struct sysv_table *table, key_t key)
{
    hash_for_each_match(object, &table->by_key, hash_integer(key), struct sysv_object, by_key) {
        if (object->key == key)
            return object;
    }
    return NULL;
}

int sysv_look_up(const struct task *task, const struct sysv_table *table, key_t key, int flags,
                 struct sysv_object **found)
{
    *found = find_key(table, key);
    if (!*found)
        return key == IPC_PRIVATE || (flags & IPC_CREAT) ? 0 : -ENOENT;
    if ((flags & IPC_CREAT) && (flags & IPC_EXCL))
        return -EEXIST;
    return sysv_permit(task, *found, (flags >> 6 | flags >> 3 | flags) & 7);
}

static int grow(struct sysv_table *table)
{
    int count = MAX(2 * table->slot_count, FIRST_SLOT_COUNT);
    struct sysv_object **slots = mem_resize(table->slots, count * sizeof(*slots));

    if (!slots)
        return -ENOMEM;
    memset(slots + table->slot_count, 0, (count - table->slot_count) * sizeof(*slots));
    table->slots = slots;
    table->slot_count = count;
    return 0;
}

static int take_free_index(struct sysv_table *table)
{
    for (;; table->next_index++) {
        if (table->next_index == table->slot_count) {
            table->next_index = 0;
            table->sequence = (table->sequence + 1) % SEQUENCE_COUNT;
        }
        if (!table->slots[table->next_index])
            return table->next_index++;
    }
}

int sysv_add(const struct task *task, struct sysv_table *table, struct sysv_object *object, key_t key, int flags,
             int limit)
{
    if (table->count >= MIN(limit, SYSV_MAX_OBJECTS))
        return -ENOSPC;
    if (table->count == table->slot_count && grow(table) < 0)
        return -ENOMEM;

    int index = take_free_index(table);
    uint32_t uid = task->cred->uid.effective, gid = task->cred->gid.effective;
    *object = (struct sysv_object){
        .id = table->sequence * SYSV_MAX_OBJECTS + index,
        .key = key,
        .uid = uid,
        .gid = gid,
        .creator_uid = uid,
        .creator_gid = gid,
        .mode = flags & PERMISSION_BITS,
        .change_time = sysv_now(),
    };
    table->slots[index] = object;
    table->count++;
    if (key != IPC_PRIVATE)
        hash_insert(&table->by_key, &object->by_key, hash_integer(key));
    return object->id;
}

void sysv_forget_key(struct sysv_table *table, struct sysv_object *object)
{
    if (object->key != IPC_PRIVATE)
        hash_remove(&table->by_key, &object->by_key);
    object->key = IPC_PRIVATE;
}

void sysv_remove(struct sysv_table *table, struct sysv_object *object)
{
    sysv_forget_key(table, object);
    table->slots[object->id % SYSV_MAX_OBJECTS] = NULL;
    table->count--;
}

void sysv_table_destroy(struct sysv_table *table)
{
    mem_free(table->slots);
    hash_destroy(&table->by_key);
    *table = (struct sysv_table){ 0 };
}

struct sysv_object *sysv_at(const struct sysv_table *table, int index)
{
    return index >= 0 && index < table->slot_count ? table->slots[index] : NULL;
}

struct sysv_object *sysv_find(const struct sysv_table *table, int id)
{
    struct sysv_object *object = sysv_at(table, id % SYSV_MAX_OBJECTS);
    return object && object->id == id ? object : NULL;
}

int sysv_highest_index(const struct sysv_table *table)
{
    int index = table->slot_count - 1;
    while (index > 0 && !table->slots[index])
        index--;
    return MAX(index, 0);
}

static bool is_owner(const struct task *task, const struct sysv_object *object)
{
    return task->cred->uid.effective == object->uid || task->cred->uid.effective == object->creator_uid;
}

int sysv_permit(const struct task *task, const struct sysv_object *object, int access)
{
    uint32_t granted = object->mode;

    if (is_owner(task, object))
        granted >>= 6;
    else if (cred_in_group(task->cred, object->gid) || cred_in_group(task->cred, object->creator_gid))
        granted >>= 3;
    return (access & ~granted) == 0 || task_has_capability(task, CAP_IPC_OWNER) ? 0 : -EACCES;
}

bool sysv_may_control(const struct task *task, const struct sysv_object *object, int capability)
{
    return is_owner(task, object) || task_has_capability(task, capability);
}

struct ipc_perm sysv_describe(const struct sysv_object *object)
{
    struct ipc_perm permissions;

    memset(&permissions, 0, sizeof(permissions));
    permissions.__key = object->key;
    permissions.uid = object->uid;
    permissions.gid = object->gid;
    permissions.cuid = object->creator_uid;
    permissions.cgid = object->creator_gid;
    permissions.mode = object->mode;
    permissions.__seq = object->id / SYSV_MAX_OBJECTS;
    return permissions;
}

int sysv_set(const struct task *task, struct sysv_object *object, const struct ipc_perm *permissions)
{
    if (!sysv_may_control(task, object, CAP_SYS_ADMIN))
        return -EPERM;
    if (permissions->uid == CRED_NO_ID || permissions->gid == CRED_NO_ID)
        return -EINVAL;
    object->uid = permissions->uid;
    object->gid = permissions->gid;
    object->mode = (object->mode & ~PERMISSION_BITS) | (permissions->mode & PERMISSION_BITS);
    object->change_time = sysv_now();
    return 0;
}

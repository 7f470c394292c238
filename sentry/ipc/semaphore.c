/* Whoever changes a value completes the waiting requests, in order, so that no waiter misses a value that passes. */
#include "sentry/ipc/semaphore.h"

#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "sentry/ipc/ipc.h"
#include "sentry/task/task.h"

#define VALUE_MAX 32767
#define MUST_WAIT 1

struct semaphore {
    int value;
    int last_pid;
};

struct set {
    struct sysv_object object;
    int64_t operation_time;
    struct list requests, undos;
    int count;
    struct semaphore semaphores[];
};

struct undo {
    struct hash_node by_process;
    struct list in_set;
    struct set *set;
    struct process *process;
    int16_t adjustments[];
};

struct request {
    struct list in_set; /* while it waits */
    struct task *task;
    struct undo *undo;
    const struct sembuf *operations;
    size_t count;
    const struct sembuf *blocked_on;
    int result;
};

static struct set *set_of(struct sysv_object *object)
{
    return object ? container_of(object, struct set, object) : NULL;
}

int semaphore_get(struct task *task, key_t key, int count, int flags)
{
    struct sysv_table *table = &task->kernel->ipc->semaphore_sets;
    struct sysv_object *found;

    if (count < 0 || count > SEMAPHORES_PER_SET_MAX)
        return -EINVAL;
    int result = sysv_look_up(task, table, key, flags, &found);
    if (result < 0)
        return result;
    if (found)
        return count > set_of(found)->count ? -EINVAL : found->id;
    if (count == 0)
        return -EINVAL;

    struct set *set = mem_alloc(sizeof(*set) + count * sizeof(set->semaphores[0]));
    if (!set)
        return -ENOMEM;
    set->count = count;
    result = sysv_add(task, table, &set->object, key, flags, SEMAPHORE_SETS_MAX);
    if (result < 0)
        mem_free(set);
    return result;
}

static int check_operation(const struct set *set, const struct request *request, const struct sembuf *operation)
{
    int value = set->semaphores[operation->sem_num].value + operation->sem_op;
    int adjustment =
        operation->sem_flg & SEM_UNDO ? request->undo->adjustments[operation->sem_num] - operation->sem_op : 0;

    if (value < 0 || (operation->sem_op == 0 && value != 0))
        return operation->sem_flg & IPC_NOWAIT ? -EAGAIN : MUST_WAIT;
    return value > VALUE_MAX || adjustment < INT16_MIN || adjustment > INT16_MAX ? -ERANGE : 0;
}

static void add(struct set *set, const struct request *request, const struct sembuf *operation, int sign)
{
    set->semaphores[operation->sem_num].value += sign * operation->sem_op;
    if (operation->sem_flg & SEM_UNDO)
        request->undo->adjustments[operation->sem_num] -= sign * operation->sem_op;
}

/* All or nothing. Returns 0, MUST_WAIT or a negative errno. */
static int attempt(struct set *set, struct request *request)
{
    for (size_t done = 0; done < request->count; done++) {
        int result = check_operation(set, request, &request->operations[done]);
        if (result != 0) {
            request->blocked_on = &request->operations[done];
            while (done-- > 0)
                add(set, request, &request->operations[done], -1);
            return result;
        }
        add(set, request, &request->operations[done], 1);
    }
    for (size_t index = 0; index < request->count; index++)
        set->semaphores[request->operations[index].sem_num].last_pid = request->task->process->pid;
    set->operation_time = sysv_now();
    return 0;
}

static void complete(struct request *request, int result)
{
    request->result = result;
    list_remove(&request->in_set);
    task_wake(request->task);
}

static void serve_requests(struct set *set)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        list_for_each_safe(request, &set->requests, struct request, in_set) {
            int result = attempt(set, request);
            if (result != MUST_WAIT)
                complete(request, result);
            has_changed |= result == 0;
        }
    }
}

static struct undo *undo_for(struct process *process, struct set *set)
{
    struct hash_table *undos = &process->kernel->ipc->semaphore_undos;
    uint64_t hash = hash_integer((uintptr_t)process);

    hash_for_each_match(undo, undos, hash, struct undo, by_process)
        if (undo->process == process && undo->set == set)
            return undo;
    struct undo *undo = mem_alloc(sizeof(*undo) + set->count * sizeof(undo->adjustments[0]));
    if (!undo)
        return NULL;
    undo->set = set;
    undo->process = process;
    hash_insert(undos, &undo->by_process, hash);
    list_append(&set->undos, &undo->in_set);
    return undo;
}

static void undo_free(struct ipc *ipc, struct undo *undo)
{
    hash_remove(&ipc->semaphore_undos, &undo->by_process);
    list_remove(&undo->in_set);
    mem_free(undo);
}

/* The set may be gone by the end. */
static int await_turn(struct set *set, struct request *request, int64_t deadline)
{
    list_append(&set->requests, &request->in_set);
    while (list_is_linked(&request->in_set)) {
        int result = task_wait(request->task, NULL, 0, deadline);
        if (result < 0) {
            list_remove(&request->in_set);
            return result == -ETIMEDOUT ? -EAGAIN : -EINTR;
        }
    }
    return request->result;
}

int semaphore_operate(struct task *task, int id, const struct sembuf *operations, size_t count, int64_t deadline)
{
    struct set *set = set_of(sysv_find(&task->kernel->ipc->semaphore_sets, id));
    struct request request = { .task = task, .operations = operations, .count = count };
    bool alters = false, undoes = false;

    if (!set)
        return -EINVAL;
    for (const struct sembuf *operation = operations; operation < operations + count; operation++) {
        if (operation->sem_num >= set->count)
            return -EFBIG;
        alters |= operation->sem_op != 0;
        undoes |= operation->sem_flg & SEM_UNDO;
    }
    if (sysv_permit(task, &set->object, alters ? W_OK : R_OK) < 0)
        return -EACCES;
    if (undoes && !(request.undo = undo_for(task->process, set)))
        return -ENOMEM;

    int result = attempt(set, &request);
    if (result == 0 && alters)
        serve_requests(set);
    return result == MUST_WAIT ? await_turn(set, &request, deadline) : result;
}

static void apply_undo(const struct undo *undo)
{
    struct set *set = undo->set;

    for (int number = 0; number < set->count; number++) {
        int value = set->semaphores[number].value + undo->adjustments[number];
        if (undo->adjustments[number])
            set->semaphores[number] = (struct semaphore){ MIN(MAX(value, 0), VALUE_MAX), undo->process->pid };
    }
    serve_requests(set);
}

static struct undo *first_undo(const struct process *process)
{
    hash_for_each_match(undo, &process->kernel->ipc->semaphore_undos, hash_integer((uintptr_t)process), struct undo,
                        by_process)
        if (undo->process == process)
            return undo;
    return NULL;
}

void semaphores_undo(struct process *process)
{
    for (struct undo *undo; (undo = first_undo(process));) {
        apply_undo(undo);
        undo_free(process->kernel->ipc, undo);
    }
}

static void remove_set(struct ipc *ipc, struct set *set)
{
    list_for_each_safe(request, &set->requests, struct request, in_set)
        complete(request, -EIDRM);
    list_for_each_safe(undo, &set->undos, struct undo, in_set)
        undo_free(ipc, undo);
    sysv_remove(&ipc->semaphore_sets, &set->object);
    mem_free(set);
}

void semaphores_destroy(struct ipc *ipc)
{
    for (int index = 0; index < ipc->semaphore_sets.slot_count; index++)
        if (sysv_at(&ipc->semaphore_sets, index))
            remove_set(ipc, set_of(sysv_at(&ipc->semaphore_sets, index)));
    sysv_table_destroy(&ipc->semaphore_sets);
    hash_destroy(&ipc->semaphore_undos);
}

/* Sets `count` values from `first` on, and voids every adjustment of them. */
static long set_values(struct task *task, struct set *set, int first, const uint16_t *values, int count)
{
    for (int index = 0; index < count; index++)
        if (values[index] > VALUE_MAX)
            return -ERANGE;
    for (int index = 0; index < count; index++)
        set->semaphores[first + index] = (struct semaphore){ values[index], task->process->pid };
    list_for_each(undo, &set->undos, struct undo, in_set)
        memset(undo->adjustments + first, 0, count * sizeof(undo->adjustments[0]));
    set->object.change_time = sysv_now();
    serve_requests(set);
    return 0;
}

static long control_all(struct task *task, struct set *set, int command, guest_addr array)
{
    size_t size = set->count * sizeof(uint16_t);
    AUTO_FREE uint16_t *values = mem_alloc_raw(size);

    if (!values)
        return -ENOMEM;
    if (command == SETALL)
        return copy_from_guest(task, values, array, size) < 0 ? -EFAULT : set_values(task, set, 0, values, set->count);
    for (int number = 0; number < set->count; number++)
        values[number] = set->semaphores[number].value;
    return copy_to_guest(task, array, values, size);
}

static long count_waiters(const struct set *set, int number, bool for_zero)
{
    long count = 0;

    list_for_each(request, &set->requests, struct request, in_set)
        count += request->blocked_on->sem_num == number && (request->blocked_on->sem_op == 0) == for_zero;
    return count;
}

static long control_one(struct task *task, struct set *set, int number, int command, int value)
{
    if (command == SETVAL && (value < 0 || value > VALUE_MAX))
        return -ERANGE;
    if (number < 0 || number >= set->count)
        return -EINVAL;
    if (command == SETVAL)
        return set_values(task, set, number, &(uint16_t){ value }, 1);
    if (command == GETVAL)
        return set->semaphores[number].value;
    return command == GETPID ? set->semaphores[number].last_pid : count_waiters(set, number, command == GETZCNT);
}

static long describe_set(struct task *task, const struct set *set, int command, guest_addr to)
{
    struct semid_ds status = { .sem_perm = sysv_describe(&set->object),
                               .sem_otime = set->operation_time,
                               .sem_ctime = set->object.change_time,
                               .sem_nsems = set->count };

    if (command != SEM_STAT_ANY && sysv_permit(task, &set->object, R_OK) < 0)
        return -EACCES;
    if (copy_to_guest(task, to, &status, sizeof(status)) < 0)
        return -EFAULT;
    return command == IPC_STAT ? 0 : set->object.id;
}

static long describe_limits(struct task *task, const struct sysv_table *table, bool with_usage, guest_addr to)
{
    const int most = SEMAPHORE_SETS_MAX * SEMAPHORES_PER_SET_MAX;
    struct seminfo info = { .semmap = most,
                            .semmni = SEMAPHORE_SETS_MAX,
                            .semmns = most,
                            .semmnu = most,
                            .semmsl = SEMAPHORES_PER_SET_MAX,
                            .semopm = SEMAPHORE_OPERATIONS_MAX,
                            .semume = SEMAPHORE_OPERATIONS_MAX,
                            .semvmx = VALUE_MAX,
                            .semusz = with_usage ? table->count : (int)sizeof(struct undo),
                            .semaem = with_usage ? 0 : VALUE_MAX };

    for (int index = 0; with_usage && index < table->slot_count; index++)
        info.semaem += sysv_at(table, index) ? set_of(sysv_at(table, index))->count : 0;
    return copy_to_guest(task, to, &info, sizeof(info)) < 0 ? -EFAULT : sysv_highest_index(table);
}

long semaphore_control(struct task *task, int id, int number, int command, uint64_t argument)
{
    struct ipc *ipc = task->kernel->ipc;
    guest_addr address = GUEST_ADDR(argument);
    struct semid_ds settings;

    if (id >= 0 && (command == IPC_INFO || command == SEM_INFO))
        return describe_limits(task, &ipc->semaphore_sets, command == SEM_INFO, address);
    bool by_index = command == SEM_STAT || command == SEM_STAT_ANY;
    struct set *set = id < 0 ? NULL : set_of((by_index ? sysv_at : sysv_find)(&ipc->semaphore_sets, id));
    if (!set)
        return -EINVAL;

    switch (command) {
    case IPC_STAT:
    case SEM_STAT:
    case SEM_STAT_ANY:
        return describe_set(task, set, command, address);
    case IPC_SET:
        return copy_from_guest(task, &settings, address, sizeof(settings)) < 0
                   ? -EFAULT
                   : sysv_set(task, &set->object, &settings.sem_perm);
    case IPC_RMID:
        if (!sysv_may_control(task, &set->object, CAP_SYS_ADMIN))
            return -EPERM;
        remove_set(ipc, set);
        return 0;
    case GETALL:
    case SETALL:
        return sysv_permit(task, &set->object, command == SETALL ? W_OK : R_OK) < 0
                   ? -EACCES
                   : control_all(task, set, command, address);
    case GETVAL:
    case SETVAL:
    case GETPID:
    case GETNCNT:
    case GETZCNT:
        return sysv_permit(task, &set->object, command == SETVAL ? W_OK : R_OK) < 0
                   ? -EACCES
                   : control_one(task, set, number, command, (int)argument);
    default:
        return -EINVAL;
    }
}

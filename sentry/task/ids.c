/* Ids live in a two-level table, which finds one in constant time, lists them in order, and shrinks as they go. */
#include "sentry/task/ids.h"

#include "base/memory.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

/* As in Linux, the lowest ids are not handed out again after a wrap. */
#define FIRST_REUSED_ID 300

struct id_page {
    unsigned used;
    void *objects[IDS_PER_PAGE][ID_KIND_COUNT];
};

static void *ids_get(const struct tasks *tasks, int id, enum id_kind kind)
{
    if (id <= 0 || id >= PID_LIMIT)
        return NULL;
    const struct id_page *page = tasks->id_pages[id / IDS_PER_PAGE];
    return page ? page->objects[id % IDS_PER_PAGE][kind] : NULL;
}

static bool is_free(const struct tasks *tasks, int id)
{
    return !ids_get(tasks, id, ID_TASK) && !ids_get(tasks, id, ID_GROUP) && !ids_get(tasks, id, ID_SESSION);
}

void ids_set(struct tasks *tasks, int id, enum id_kind kind, void *object)
{
    struct id_page **page = &tasks->id_pages[id / IDS_PER_PAGE];
    void **slot = &(*page)->objects[id % IDS_PER_PAGE][kind];

    (*page)->used += (object != NULL) - (*slot != NULL);
    *slot = object;
    if ((*page)->used == 0)
        mem_free(TAKE(*page));
}

int ids_allocate(struct tasks *tasks, void *task)
{
    int id = tasks->last_id;

    for (int tried = 0; tried < PID_LIMIT; tried++) {
        id = id + 1 < PID_LIMIT ? id + 1 : FIRST_REUSED_ID;
        if (!is_free(tasks, id))
            continue;
        struct id_page **page = &tasks->id_pages[id / IDS_PER_PAGE];
        if (!*page)
            *page = NEW(struct id_page);
        if (!*page)
            return -ENOMEM;
        ids_set(tasks, id, ID_TASK, task);
        tasks->last_id = id;
        return id;
    }
    return -EAGAIN;
}

struct task *task_find(const struct kernel *kernel, int tid)
{
    return ids_get(kernel->tasks, tid, ID_TASK);
}

struct process *process_find(const struct kernel *kernel, int pid)
{
    struct task *task = task_find(kernel, pid);
    return task && task_is_leader(task) ? task->process : NULL;
}

struct process_group *group_find(const struct kernel *kernel, int pgid)
{
    return ids_get(kernel->tasks, pgid, ID_GROUP);
}

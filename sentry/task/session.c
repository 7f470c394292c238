/* Process groups and sessions, and POSIX's rules for moving between them. */
#include "sentry/task/session.h"

#include "base/memory.h"
#include "sentry/task/ids.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

struct session *session_get(struct session *session)
{
    session->references++;
    return session;
}

void session_put(struct session *session)
{
    if (!session || --session->references > 0)
        return;
    ids_set(session->kernel->tasks, session->id, ID_SESSION, NULL);
    mem_free(session);
}

struct process_group *group_get(struct process_group *group)
{
    group->references++;
    return group;
}

void group_put(struct process_group *group)
{
    if (!group || --group->references > 0)
        return;
    ids_set(group->session->kernel->tasks, group->id, ID_GROUP, NULL);
    session_put(group->session);
    mem_free(group);
}

struct session *process_session(const struct process *process)
{
    return process->group->session;
}

bool process_leads_session(const struct process *process)
{
    return process_session(process)->id == process->pid;
}

bool process_anchors_group(const struct process *parent, const struct process_group *group)
{
    return parent && parent->group != group && parent->group->session == group->session;
}

bool group_is_orphaned(const struct process_group *group)
{
    if (group->session->is_outer_job && group->id == group->session->id)
        return false;
    list_for_each(member, &group->members, struct process, group_link) {
        if (!process_is_zombie(member) && process_anchors_group(member->parent, group))
            return false;
    }
    return true;
}

void process_join_group(struct process *process, struct process_group *group)
{
    struct process_group *old = process->group;

    list_remove(&process->group_link);
    process->group = group;
    if (group)
        list_append(&group_get(group)->members, &process->group_link);
    group_put(old);
}

/* A group that has no member any more lives on while a terminal refers to it, and is then used again. */
static int lead_group(struct process *process, struct session *session)
{
    struct process_group *group = group_find(process->kernel, process->pid);

    if (!group) {
        group = NEW(struct process_group);
        if (!group)
            return -ENOMEM;
        group->id = process->pid;
        ids_set(process->kernel->tasks, group->id, ID_GROUP, group);
    }
    struct session *old = group->session;
    group->session = session_get(session);
    session_put(old);
    process_join_group(process, group);
    return 0;
}

static int check_may_move(const struct process *caller, const struct process *moved)
{
    if (moved->parent == caller) {
        if (process_session(moved) != process_session(caller))
            return -EPERM;
        if (moved->has_execed)
            return -EACCES;
    } else if (moved != caller) {
        return -ESRCH;
    }
    return process_leads_session(moved) ? -EPERM : 0;
}

int process_set_group(struct task *caller, int pid, int pgid)
{
    if (pid == 0)
        pid = caller->process->pid;
    if (pgid == 0)
        pgid = pid;
    if (pgid < 0)
        return -EINVAL;
    struct task *target = task_find(caller->kernel, pid);
    if (!target)
        return -ESRCH;
    if (!task_is_leader(target))
        return -EINVAL;
    int error = check_may_move(caller->process, target->process);
    if (error)
        return error;

    struct session *session = process_session(caller->process);
    if (pgid == pid)
        return lead_group(target->process, session);
    struct process_group *group = group_find(caller->kernel, pgid);
    if (!group || list_is_empty(&group->members) || group->session != session)
        return -EPERM;
    process_join_group(target->process, group);
    return 0;
}

int process_start_session(struct process *process)
{
    const struct process_group *namesake = group_find(process->kernel, process->pid);
    if (namesake && !list_is_empty(&namesake->members))
        return -EPERM;

    struct session *session = NEW(struct session);
    if (!session)
        return -ENOMEM;
    *session = (struct session){ .kernel = process->kernel, .id = process->pid, .references = 1 };
    ids_set(process->kernel->tasks, session->id, ID_SESSION, session);
    int error = lead_group(process, session);
    session_put(session);
    if (error)
        return error;
    process->has_dropped_terminal = false;
    return process->pid;
}

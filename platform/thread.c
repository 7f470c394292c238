/* The records of host threads, processes and address spaces. */
#include "platform/internal.h"

#include <unistd.h>

#include "base/memory.h"

struct platform_thread *thread_find(struct platform *platform, pid_t tid)
{
    hash_for_each_match(thread, &platform->threads, hash_integer(tid), struct platform_thread, by_tid) {
        if (thread->tid == tid)
            return thread;
    }
    return NULL;
}

int thread_expect(struct platform *platform)
{
    struct platform_thread *thread = NEW(struct platform_thread);

    if (!thread)
        return -ENOMEM;
    thread->platform = platform;
    list_append(&platform->unborn, &thread->link);
    return 0;
}

static struct platform_thread *take_unborn(struct platform *platform)
{
    struct platform_thread *thread = list_first(&platform->unborn, struct platform_thread, link);

    if (thread)
        list_remove(&thread->link);
    return thread;
}

void thread_unexpect(struct platform *platform)
{
    mem_free(take_unborn(platform));
}

struct platform_thread *thread_born(struct platform *platform, pid_t tid)
{
    struct platform_thread *thread = thread_find(platform, tid);

    if (!thread && (thread = take_unborn(platform))) {
        thread->tid = tid;
        hash_insert(&platform->threads, &thread->by_tid, hash_integer(tid));
        list_append(&platform->expected, &thread->expected);
    }
    return thread;
}

void thread_join_process(struct platform_thread *thread, struct host_process *process)
{
    if (!process->pid)
        process->pid = thread->tid;
    process->unexited++;
    process->living += thread->state != THREAD_DEAD;
    thread->process = process;
    list_append(&process->threads, &thread->link);
    if (thread->state == THREAD_DEAD) {
        hash_remove(&thread->platform->threads, &thread->by_tid);
        process->gone |= process->pid == thread->tid;
    }
}

void thread_take_over_leader(struct platform_thread *thread, struct platform_thread *leader)
{
    hash_remove(&thread->platform->threads, &thread->by_tid);
    thread->tid = leader->tid;
    thread_mark_dead(leader);
    hash_insert(&thread->platform->threads, &thread->by_tid, hash_integer(thread->tid));
}

void thread_mark_dead(struct platform_thread *thread)
{
    if (thread->state == THREAD_DEAD)
        return;
    listener_forget(thread);
    placement_leave(thread);
    spell_forget(thread);
    thread->state = THREAD_DEAD;
    list_remove(&thread->expected);
    if (thread->process) { /* or else its parent has yet to find it */
        thread->process->living--;
        hash_remove(&thread->platform->threads, &thread->by_tid);
    }

    if (thread->abandoned)
        thread_free(thread);
    else if (thread->waiter)
        fiber_wake(thread->waiter);
    else if (thread->died)
        thread->died(thread->owner);
}

void thread_free(struct platform_thread *thread)
{
    struct host_process *process = thread->process;

    list_remove(&thread->link);
    list_remove(&thread->expected);
    mem_free(thread);
    if (process && list_is_empty(&process->threads))
        host_process_free(process);
}

void thread_await(struct platform_thread *thread)
{
    struct loop *loop = thread->platform->loop;

    thread->waiter = fiber_current(loop);
    reaper_expect(thread);
    while (thread->state == THREAD_RUNNING || thread->state == THREAD_WITHDRAWN)
        fiber_park(loop);
    list_remove(&thread->expected);
    thread->waiter = NULL;
}

struct space *space_new(struct platform *platform)
{
    struct space *space = NEW(struct space);

    if (space)
        space->platform = platform;
    return space;
}

struct host_process *host_process_new(struct platform *platform, struct space *space)
{
    AUTO_FREE struct host_process *process = NEW(struct host_process);

    if (!process)
        return NULL;
    process->space = space ? space : space_new(platform);
    if (!process->space)
        return NULL;
    process->space->references++;
    return TAKE(process);
}

void host_process_free(struct host_process *process)
{
    if (!process)
        return;
    loop_timer_cancel(process->space->platform->loop, &process->doom);
    space_put(process->space);
    mem_free(process);
}

void space_put(struct space *space)
{
    if (--space->references > 0)
        return;
    desk_release(space->platform, space);
    texts_release(space);

    if (space->memory_file)
        close(space->memory_file);
    mem_free(space);
}

void platform_set_owner(struct platform_thread *thread, void (*died)(void *owner), void *owner)
{
    thread->died = died;
    thread->owner = owner;
}

pid_t platform_host_tid(const struct platform_thread *thread)
{
    return thread->tid;
}

pid_t platform_host_pid(const struct platform_thread *thread)
{
    return thread->process->pid;
}

const struct platform_image *platform_image(const struct platform_thread *thread)
{
    return &thread->process->space->image;
}

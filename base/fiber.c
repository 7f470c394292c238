/* A fiber lives at the top of its own stack mapping, above a guard. Finished ones are kept for reuse. */
#include "base/loop_internal.h"

#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define GUARD_BYTES (128 * KIB)
#define MAPPING_BYTES (GUARD_BYTES + FIBER_STACK_BYTES)
#define MOST_SPARE_FIBERS 16

struct fiber {
    struct loop *loop;
    struct fiber_context context;
    struct list link; /* on the loop's runnable or spare list */
    struct loop_timer timeout;
    MAY_WAIT void (*body)(void *argument); /* NULL once it has returned */
    void *argument, *tag;
};

static void switch_context(struct fiber_context *from, const struct fiber_context *to)
{
#ifdef __SANITIZE_ADDRESS__
    void *fake_stack;
    __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_size);
    fiber_switch_stacks(&from->stack_pointer, to->stack_pointer);
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
#else
    fiber_switch_stacks(&from->stack_pointer, to->stack_pointer);
#endif
}

static void fiber_main(void *argument)
{
    struct fiber *fiber = argument;

#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(NULL, &fiber->loop->context.stack, &fiber->loop->context.stack_size);
#endif
    for (;;) {
        fiber->body(fiber->argument);
        fiber->body = NULL;
        fiber_park(fiber->loop);
    }
}

static void wake_at_timeout(struct loop_timer *timer)
{
    fiber_wake(container_of(timer, struct fiber, timeout));
}

static struct fiber *fiber_new(struct loop *loop)
{
    char *mapping =
        mmap(NULL, MAPPING_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);

    if (mapping == MAP_FAILED)
        return NULL;
    char *stack = mapping + GUARD_BYTES;
    if (mprotect(stack, FIBER_STACK_BYTES, PROT_READ | PROT_WRITE) < 0) {
        munmap(mapping, MAPPING_BYTES);
        return NULL;
    }
    struct fiber *fiber = (struct fiber *)(stack + FIBER_STACK_BYTES) - 1;
    *fiber = (struct fiber){
        .loop = loop,
        .context = { fiber_prepare_stack(fiber, fiber_main, fiber), stack, FIBER_STACK_BYTES },
        .timeout.expired = wake_at_timeout,
    };
    return fiber;
}

static void fiber_free(struct fiber *fiber)
{
    char *stack = (char *)fiber->context.stack;

#ifdef __SANITIZE_ADDRESS__
    __asan_unpoison_memory_region(stack, FIBER_STACK_BYTES);
#endif
    munmap(stack - GUARD_BYTES, MAPPING_BYTES);
}

struct fiber *fiber_start(struct loop *loop, MAY_WAIT void (*body)(void *argument), void *argument)
{
    struct fiber *fiber = list_last(&loop->spare_fibers, struct fiber, link);

    if (fiber) {
        list_remove(&fiber->link);
        loop->spare_count--;
    } else if (!(fiber = fiber_new(loop))) {
        return NULL;
    }
    fiber->body = body;
    fiber->argument = argument;
    fiber->tag = NULL;

    fiber_wake(fiber);
    return fiber;
}

static void retire(struct loop *loop, struct fiber *fiber)
{
    if (loop->spare_count == MOST_SPARE_FIBERS) {
        fiber_free(fiber);
        return;
    }
    list_append(&loop->spare_fibers, &fiber->link);
    loop->spare_count++;
}

void loop_fibers_run(struct loop *loop)
{
    /* A fiber that another wakes runs in the next round with no poll between, but only for so many rounds. */
    enum {
        ROUNDS = 4
    };

    for (int round = 0; round < ROUNDS && !list_is_empty(&loop->runnable); round++) {
        struct list turn = { 0 };
        struct fiber *fiber;

        list_splice(&turn, &loop->runnable);
        while ((fiber = list_first(&turn, struct fiber, link))) {
            if (loop->prelude)
                loop->prelude->catch_up(loop->prelude, fiber->tag);
            list_remove(&fiber->link);
            loop->running = fiber;
            switch_context(&loop->context, &fiber->context);
            loop->running = NULL;
            if (!fiber->body)
                retire(loop, fiber);
        }
    }
}

void loop_fibers_free(struct loop *loop)
{
    list_for_each_safe(fiber, &loop->spare_fibers, struct fiber, link)
        fiber_free(fiber);
}

void fiber_set_tag(struct fiber *fiber, void *tag)
{
    fiber->tag = tag;
}

struct fiber *fiber_current(struct loop *loop)
{
    return loop->running;
}

void fiber_park(struct loop *loop)
{
    INVARIANT(loop->running);
    switch_context(&loop->running->context, &loop->context);
}

bool fiber_park_until(struct loop *loop, int64_t deadline)
{
    struct fiber *fiber = loop->running;

    INVARIANT(fiber);
    loop_timer_set(loop, &fiber->timeout, deadline);
    fiber_park(loop);
    bool expired = deadline != NO_DEADLINE && !fiber->timeout.armed;
    loop_timer_cancel(loop, &fiber->timeout);
    return !expired;
}

void fiber_yield(struct loop *loop)
{
    INVARIANT(loop->running);
    list_append(&loop->runnable, &loop->running->link);
    fiber_park(loop);
}

void fiber_wake(struct fiber *fiber)
{
    if (fiber != fiber->loop->running && !list_is_linked(&fiber->link))
        list_append(&fiber->loop->runnable, &fiber->link);
}

struct mutex_waiter {
    struct list link;
    struct fiber *fiber;
};

void fiber_mutex_lock(struct loop *loop, struct fiber_mutex *mutex)
{
    struct mutex_waiter waiter = { .fiber = loop->running };

    if (mutex->held)
        list_append(&mutex->waiters, &waiter.link);
    while (list_is_linked(&waiter.link))
        fiber_park(loop);
    mutex->held = true;
}

void fiber_mutex_unlock(struct fiber_mutex *mutex)
{
    struct mutex_waiter *next = list_first(&mutex->waiters, struct mutex_waiter, link);

    mutex->held = next != NULL;
    if (next) {
        list_remove(&next->link);
        fiber_wake(next->fiber);
    }
}

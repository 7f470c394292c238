#include "tests/fuzz/support/failing.h"

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/spawn.h"
#include "tests/fuzz/support/scratch.h"

#define PLAN_PATH "/tmp/failing"

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
_Noreturn void __real_spawned_run(const struct spawned_kind *kind), __wrap_spawned_run(const struct spawned_kind *kind);

/* Shared by all the processes. */
static struct {
    char process[32];
    size_t first, period;
    bool has_failed;
} * plan;
static size_t countdown; /* 0 in a process that is spared */

static bool fails_now(void)
{
    if (countdown == 0 || --countdown > 0)
        return false;
    countdown = plan->period;
    plan->has_failed = true;
    errno = ENOMEM;
    return true;
}

void *__wrap_malloc(size_t size)
{
    return fails_now() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails_now() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return fails_now() ? NULL : __real_realloc(block, size);
}

static void become(const char *name)
{
    countdown = strcmp(plan->process, name) == 0 ? plan->first : 0;
}

void __wrap_spawned_run(const struct spawned_kind *kind)
{
    plan = scratch_share(PLAN_PATH, NULL, sizeof *plan);
    become(kind->name);
    __real_spawned_run(kind);
}

static void after_fork(void)
{
    become(FAILING_LAUNCHER);
}

void failing_begin(const char *process, size_t first, size_t period)
{
    if (!plan) {
        plan = scratch_share(PLAN_PATH, NULL, sizeof *plan);
        REQUIRE(pthread_atfork(NULL, NULL, after_fork) == 0);
        json_set_alloc_funcs(__wrap_malloc, free);
    }
    *plan = (__typeof__(*plan)){ .first = first, .period = period };
    snprintf(plan->process, sizeof plan->process, "%s", process ? process : "");
}

bool failing_end(void)
{
    if (plan)
        plan->first = 0;
    return plan && plan->has_failed;
}

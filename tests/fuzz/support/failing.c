#include "tests/fuzz/support/failing.h"

#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/fuzz/support/scratch.h"

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
void __real_confine_child(const char *name), __wrap_confine_child(const char *name);

static struct {
    const char *process;
    size_t first, period;
} plan;
static bool *has_failed; /* shared by all the processes */
static bool is_in_sandbox;
static size_t countdown; /* 0 in a process that is spared */

static bool fails_now(void)
{
    if (countdown == 0 || --countdown > 0)
        return false;
    countdown = plan.period;
    *has_failed = true;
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
    is_in_sandbox = true;
    countdown = plan.process && !strcmp(plan.process, name) ? plan.first : 0;
}

void __wrap_confine_child(const char *name)
{
    become(name);
    __real_confine_child(name);
}

static void after_fork(void)
{
    if (!is_in_sandbox)
        become(FAILING_LAUNCHER);
}

void failing_begin(const char *process, size_t first, size_t period)
{
    if (!has_failed) {
        has_failed = mmap(NULL, sizeof *has_failed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        REQUIRE(has_failed != MAP_FAILED && pthread_atfork(NULL, NULL, after_fork) == 0);
        json_set_alloc_funcs(__wrap_malloc, free);
    }
    *has_failed = false;
    plan.process = process;
    plan.first = first;
    plan.period = period;
}

bool failing_end(void)
{
    plan.process = NULL;
    return has_failed && *has_failed;
}

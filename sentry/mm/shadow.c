/*
 * A mapping holds its open description, and a description holds its flock. So each description that may be mapped
 * takes a shared lock, and the shadow, which is one more, can take an exclusive one only when no mapping is left.
 */
#include "sentry/mm/shadow.h"

#include <sys/file.h>

#include "base/host.h"
#include "base/memory.h"
#include "policy/policy.h"
#include "sentry/core/kernel.h"
#include "sentry/core/launcher.h"
#include "sentry/mm/state.h"
#include "sentry/task/account.h"

struct shadow {
    struct list link;
    int fd;
    struct account *writer; /* or NULL */
};

static void shadow_free(struct shadow *shadow)
{
    list_remove(&shadow->link);
    close_variable(&shadow->fd);
    account_put(shadow->writer);
    mem_free(shadow);
}

int shadow_new(struct kernel *kernel, int memfd, struct shadow **result)
{
    const struct policy_limits *limits = &kernel->policy->limits;

    *result = NULL;
    if (limits->memory_bytes == 0 || limits->by_cgroup)
        return 0;
    struct shadow *shadow = NEW(struct shadow);
    if (!shadow)
        return -ENOMEM;
    shadow->fd = host_reopen_read_only(kernel, memfd);
    if (shadow->fd < 0 || flock(memfd, LOCK_SH | LOCK_NB) < 0) {
        shadow_free(shadow);
        return -ENOMEM;
    }
    *result = shadow;
    return 0;
}

static bool is_mapped(const struct shadow *shadow)
{
    return flock(shadow->fd, LOCK_EX | LOCK_NB) < 0;
}

void shadow_abandon(struct kernel *kernel, struct shadow *shadow, struct account *writer)
{
    struct list *shadows = &kernel->mm->shadows;

    if (!shadow)
        return;
    shadow->writer = account_get(writer);
    list_prepend(shadows, &shadow->link);
    /* Looking at two for each that comes keeps the list short, however seldom it is measured. */
    for (int i = 0; i < 2 && !list_is_empty(shadows); i++) {
        struct shadow *next = list_first(shadows, struct shadow, link);
        list_remove(&next->link);
        if (is_mapped(next))
            list_append(shadows, &next->link);
        else
            shadow_free(next);
    }
}

uint64_t shadows_measure(struct kernel *kernel)
{
    uint64_t total = 0;
    struct stat status;

    list_for_each_safe(shadow, &kernel->mm->shadows, struct shadow, link) {
        if (!is_mapped(shadow)) {
            shadow_free(shadow);
            continue;
        }
        uint64_t bytes = host_fstat(shadow->fd, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
        total += bytes;
        if (shadow->writer)
            shadow->writer->memory.files += bytes;
    }
    return total;
}

void shadows_clear(struct kernel *kernel)
{
    list_for_each_safe(shadow, &kernel->mm->shadows, struct shadow, link)
        shadow_free(shadow);
}

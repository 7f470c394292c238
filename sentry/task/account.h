/*
 * An account stands for one command that the launcher started. Every process that descends from that command belongs to
 * it, whatever session or parent it has later, so that events, signals and limits can tell commands apart. Nothing
 * here parks.
 */
#pragma once

#include "base/list.h"
#include "sentry/task/usage.h"

/* What is charged to a command against --memory. sentry/limits/memory.c fills in all but `heap`. */
struct account_memory {
    uint64_t private_bytes, shared_bytes, page_tables; /* of its processes */
    uint64_t files;                                    /* what it has put in memory files */
    uint64_t heap;                                     /* an estimate: see account_switch() */
    uint64_t peak;
    uint64_t when_killed; /* what it held when the limit killed it, or 0 */
};

struct account {
    unsigned references;
    uint32_t command;         /* the launcher's id */
    struct list link;         /* in tasks->accounts */
    unsigned process_count;   /* those that have not ended */
    struct usage ended_usage; /* of the others */
    struct account_memory memory;
};

/* NULL when out of memory. */
struct account *account_new(struct kernel *kernel, uint32_t command);
/* Both accept NULL. */
struct account *account_get(struct account *account);
void account_put(struct account *account);

/* The launcher's id of the command that a process belongs to: 0 for the reaper. */
uint32_t process_command(const struct process *process);
/* CPU time of all its processes, and the peak resident size of one that has ended. */
struct usage account_usage(const struct kernel *kernel, const struct account *account);

/*
 * Says whom the sentry works for from now on: NULL for nobody. That account is charged with the growth of the sentry's
 * heap meanwhile, and with the memory files that are written.
 */
void account_switch(struct kernel *kernel, struct account *account);

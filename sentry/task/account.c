#include "sentry/task/account.h"

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

struct account *account_new(struct kernel *kernel, uint32_t command)
{
    struct account *account = NEW(struct account);

    if (!account)
        return NULL;
    account->references = 1;
    account->command = command;
    list_append(&kernel->tasks->accounts, &account->link);
    return account;
}

struct account *account_get(struct account *account)
{
    if (account)
        account->references++;
    return account;
}

void account_put(struct account *account)
{
    if (!account || --account->references > 0)
        return;
    list_remove(&account->link);
    mem_free(account);
}

uint32_t process_command(const struct process *process)
{
    return process->account ? process->account->command : 0;
}

struct usage account_usage(const struct kernel *kernel, const struct account *account)
{
    struct usage total = account->ended_usage;

    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link) {
        if (process->account == account && !process_is_zombie(process)) {
            struct usage usage = process_usage(process);
            usage_add(&total, &usage);
        }
    }
    return total;
}

/* One command may free what another made, as a pipe's reader does, so a share is kept between none and all. */
void account_switch(struct kernel *kernel, struct account *account)
{
    struct tasks *tasks = kernel->tasks;
    struct account *previous = tasks->acting;
    uint64_t heap = mem_bytes_in_use();

    if (previous) {
        uint64_t grown = previous->memory.heap + heap;
        previous->memory.heap = MIN(grown - MIN(grown, tasks->heap_at_switch), heap);
    }
    tasks->heap_at_switch = heap;
    tasks->acting = account_get(account);
    account_put(previous);
}

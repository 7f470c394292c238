/*
 * Giving each address space a desk and each thread a cell. Whoever can write a desk can act for its process, so a child
 * maps its own over its parent's before it runs, and the descriptor of its own replaces its parent's too.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "platform/internal.h"

/* A desk can be used again only while the sentry has its descriptor. */
#define MOST_DESK_FILES 32
#define MOST_SPARE_DESKS 8
/* Apart from the sentry's own tokens. */
#define DESK_TOKENS (1UL << 63)

uint64_t desk_address(const struct space *space)
{
    return space->image.stub_end.value + DESK_OFFSET;
}

uint64_t cell_address(const struct platform_thread *thread)
{
    const struct space *space = thread->process->space;

    return desk_address(space) + ((char *)thread->resident.cell - (char *)space->resident.desk->public.shared);
}

static void close_desk_file(struct platform *platform, struct desk_record *desk)
{
    platform->resident.desk_files_open -= desk->fd >= 0;
    close_variable(&desk->fd);
    desk->is_reusable = false;
}

static void free_desk(struct platform *platform, struct desk_record *desk)
{
    close_desk_file(platform, desk);
    munmap(desk->public.shared, DESK_BYTES);
    mem_free(desk);
}

static void clear_desk(const struct platform *platform, struct desk_record *desk)
{
    struct desk *shared = desk->public.shared;
    bool can_knock = platform->kind == PLATFORM_NOTIFY;

    shared->head = HEAD_CLOSED;
    shared->unanswered = can_knock ? WAY_KNOCK : WAY_AT_SITE;
    for (size_t i = 0; i < DESK_CALLS; i++)
        shared->ways[i] = platform->config.ways[i] == WAY_KNOCK && !can_knock ? WAY_AT_SITE : platform->config.ways[i];
    desk->public.tenancy = 0;
}

static struct desk_record *make_desk(struct platform *platform)
{
    AUTO_FREE struct desk_record *desk = NEW(struct desk_record);
    AUTO_CLOSE int file = host_memfd("agentsentry-desk");

    if (!desk || file < 0 || ftruncate(file, DESK_BYTES) < 0)
        return NULL;
    desk->public.shared = mmap(NULL, DESK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (desk->public.shared == MAP_FAILED)
        return NULL;
    desk->fd = take_fd(&file);
    desk->token = DESK_TOKENS | ++platform->resident.last_desk_token;
    desk->is_reusable = true;
    platform->resident.desk_files_open++;
    return TAKE(desk);
}

static struct desk_record *get_desk(struct platform *platform, uint64_t audience)
{
    struct resident_platform *resident = &platform->resident;
    struct desk_record *desk = list_last(&resident->spare_desks, struct desk_record, link);

    if (desk) {
        list_remove(&desk->link);
        resident->spare_desk_count--;
    }
    if (desk && desk->audience != audience)
        free_desk(platform, TAKE(desk));
    if (!desk && !(desk = make_desk(platform)))
        return NULL;
    desk->audience = audience;
    clear_desk(platform, desk);
    return desk;
}

/* The next process has the same identity, but may give that up. */
static void wipe_desk(struct desk_record *desk)
{
    struct desk *shared = desk->public.shared;

    for (unsigned number = 0; number < desk->cells_used; number++)
        memset(desk_cell(shared, number), 0, sizeof(struct cell));
    memset(&shared->mirror, 0, sizeof shared->mirror);
    memset(shared->log, 0, desk->public.longest_log);
    desk->cells_used = desk->public.longest_log = 0;
}

void desk_release(struct platform *platform, struct space *space)
{
    struct desk_record *desk = TAKE(space->resident.desk);

    if (desk && desk->is_reusable && !desk->public.shared->has_held_content && desk->audience &&
        platform->resident.spare_desk_count < MOST_SPARE_DESKS) {
        wipe_desk(desk);

        list_append(&platform->resident.spare_desks, &desk->link);
        platform->resident.spare_desk_count++;
    } else if (desk) {
        free_desk(platform, desk);
    }
}

void desks_free(struct platform *platform)
{
    list_for_each_safe(desk, &platform->resident.spare_desks, struct desk_record, link)
        free_desk(platform, desk);
}

static void take_cell(struct platform_thread *thread)
{
    struct desk_record *desk = thread->process->space->resident.desk;
    unsigned number = 0;

    while (number < DESK_CELLS && desk->threads[number])
        number++;
    if (number == DESK_CELLS)
        return;
    struct cell *cell = desk_cell(desk->public.shared, number);
    desk->threads[number] = thread;
    desk->cells_used = MAX(desk->cells_used, number + 1);

    thread->resident.cell = cell;
    thread->resident.cell_number = cell->number = number;
    cell->self = cell_address(thread);
    cell->tenancy = 0;
    cell->fpu = (struct fpu_moves){ 0 };
    cell->post = POST_NONE;
}

void desk_leave_cell(struct platform_thread *thread)
{
    spell_forget(thread);
    if (TAKE(thread->resident.cell))
        thread->process->space->resident.desk->threads[thread->resident.cell_number] = NULL;
}

/* With MAP_FIXED, over the desk of a parent. */
static bool map_desk(struct platform_thread *thread, int placing)
{
    struct platform *platform = thread->platform;
    struct resident_space *space = &thread->process->space->resident;
    struct desk_record *desk = space->desk;
    struct platform_op op = {
        SYS_mmap,
        { desk_address(thread->process->space), DESK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | placing, desk->fd },
        .token = desk->token,
        .lent_as = LENT_FIRST + LENT_DESK,
    };

    /* A knock could not end a call that fails, as the way on is in the desk. So that one ends the process. */
    if (placing == MAP_FIXED)
        take_cell(thread);
    space->desk_is_mapped = platform_batch(thread, &op, 1) == 0;
    if (platform->resident.desk_files_open > MOST_DESK_FILES)
        close_desk_file(platform, desk);
    return space->desk_is_mapped;
}

bool desk_attach(struct platform_thread *thread)
{
    struct resident_space *space = &thread->process->space->resident;

    if (!space->desk && !space->is_refused) {
        space->is_refused = true; /* which also keeps siblings from trying meanwhile */
        space->desk = get_desk(thread->platform, thread->process->resident.audience);
        space->is_refused = !space->desk || !map_desk(thread, MAP_FIXED_NOREPLACE);
        if (space->desk && thread->process->space->references > 1)
            space->desk->is_reusable = false;
    } else if (!space->is_refused && !space->desk_is_mapped && !map_desk(thread, MAP_FIXED)) {
        thread_kill(thread);
    }
    if (space->desk_is_mapped && !thread->resident.cell)
        take_cell(thread);
    return space->desk_is_mapped;
}

int desk_prepare_fork(struct space *parent, struct space *child, struct platform *platform)
{
    struct desk_record *desk = parent->resident.desk;

    if (desk)
        close_desk_file(platform, desk);
    if (child == parent)
        return 0;
    child->resident.atlas = parent->resident.atlas;
    child->resident.is_refused = desk && !parent->resident.desk_is_mapped;
    if (!parent->resident.desk_is_mapped)
        return 0;
    child->resident.desk = get_desk(platform, desk->audience);
    return child->resident.desk ? 0 : -ENOMEM;
}

void desk_follow_exec(struct platform_thread *thread, struct space *old)
{
    struct platform *platform = thread->platform;
    struct resident_space *space = &thread->process->space->resident;
    bool had_desk = old->resident.desk_is_mapped;

    /* One that nobody else can have a hold on is at the end of the spares, and so comes straight back. */
    if (old->references == 1)
        desk_release(platform, old);
    if (!had_desk)
        return;
    /* The address space is empty, so this needs no care. Without it the process would keep the descriptor of the old.
     */
    space->desk = get_desk(platform, thread->process->resident.audience);
    if (!space->desk || !desk_attach(thread))
        thread_kill(thread);
}

struct platform_desk *platform_desk(const struct platform_thread *thread)
{
    const struct resident_space *space = &thread->process->space->resident;

    return space->desk_is_mapped ? &space->desk->public : NULL;
}

struct cell *platform_cell(const struct platform_thread *thread)
{
    return thread->resident.cell;
}

void *platform_cell_owner(const struct platform_desk *desk, unsigned number)
{
    const struct desk_record *record = container_of(desk, const struct desk_record, public);

    return number < DESK_CELLS && record->threads[number] ? record->threads[number]->owner : NULL;
}

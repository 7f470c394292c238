/*
 * Lending a guest the host's descriptor of a file, so that it reads and maps the bytes with no copy and no trap. A file
 * has the same slot in every process. So a parent that holds what its children keep needing passes it on for nothing.
 */
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "sentry/mm/map.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/resident/state.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/vfs.h"

/* The others serve files that only one process wants. */
#define MOST_SHARED_SLOTS 52
#define MOST_LENT_AT_A_FORK 6

static size_t count_shared(const struct residents *residents)
{
    size_t count = 0;

    for (size_t i = LENT_FIRST_FREE; i < LENT_COUNT; i++)
        count += residents->slots[i].fd >= 0;
    return count;
}

/* It passes shared slots by while there are few, and otherwise all take their turn. */
static int take_slot(struct residents *residents)
{
    bool spares_shared = count_shared(residents) < MOST_SHARED_SLOTS;
    int slot;

    do
        slot = LENT_FIRST_FREE + (int)(residents->next_slot++ % (LENT_COUNT - LENT_FIRST_FREE));
    while (spares_shared && residents->slots[slot].fd >= 0);
    close_variable(&residents->slots[slot].fd);
    return slot;
}

/* Only a file that the guest cannot replace is held for others, or its disk space could be kept for good. */
static int slot_for(struct task *task, struct file *file, int host_fd, uint64_t token)
{
    struct residents *residents = task->kernel->residents;
    int slot = LENT_FIRST_FREE;

    while (slot < LENT_COUNT &&
           (residents->slots[slot].token != token || residents->slots[slot].audience != task->audience))
        slot++;
    if (slot == LENT_COUNT) {
        slot = take_slot(residents);
        residents->slots[slot] = (struct lent_slot){ token, task->audience, -1, task->process->pid };
    }
    struct lent_slot *lent = &residents->slots[slot];
    if (lent->fd < 0 && lent->first_pid != task->process->pid && file->inode->superblock->is_system)
        lent->fd = fcntl(host_fd, F_DUPFD_CLOEXEC, 0);
    return slot;
}

/* A thread that owns the desk may be about to map what the slot holds now. */
static bool lend(struct task *task, int slot, int host_fd, uint64_t token)
{
    const struct platform_desk *desk = platform_desk(task->thread);

    return desk && !(desk->shared->head & HEAD_OWNER) && platform_lend(task->thread, slot, host_fd, token);
}

/* Lending costs about as much as a few reads. */
static bool is_worth_lending(const struct file *file)
{
    return file->inode->superblock->is_on_disk && file->position < file->inode->attributes.size / 3;
}

void lend_file(struct task *task, struct file *file, struct atlas_record *record, bool is_for_mapping)
{
    if (!atlas_is_openable(record) || !file->ops->map_source || !file_is_readable(file) ||
        (!is_for_mapping && !is_worth_lending(file)))
        return;
    int host_fd = file->ops->map_source(task, file, false);
    const struct mapping_name *name = host_fd < 0 ? NULL : mapping_name_record_file(task, file, host_fd);
    if (!name || !name->token || !atlas_is_openable(record))
        return;
    int slot = slot_for(task, file, host_fd, name->token);
    bool runs_as_it_is = !(file->path.mount->flags & MS_NOEXEC) && !map_is_c_library(file);
    atlas_set_lent(record, name->token, slot, ATLAS_MAPPABLE | (runs_as_it_is ? ATLAS_EXECUTABLE : 0));
    if (platform_held(task->thread)[slot] != name->token)
        lend(task, slot, host_fd, name->token);
}

void resident_note_program(struct task *task, struct file *file, int host_fd, uint64_t token)
{
    const struct atlas *atlas = token && file->inode->superblock->is_system && task->audience ? atlas_of(task) : NULL;

    if (atlas && atlas_id(atlas) == task->audience && inode_permit(task, file->inode, R_OK) == 0)
        slot_for(task, file, host_fd, token);
}

void lend_for_children(struct task *task)
{
    const struct lent_slot *slots = task->kernel->residents->slots;
    const uint64_t *held = platform_held(task->thread);
    int count = 0;

    for (int slot = LENT_FIRST_FREE; slot < LENT_COUNT && count < MOST_LENT_AT_A_FORK; slot++) {
        if (slots[slot].fd >= 0 && slots[slot].audience == task->audience && held[slot] != slots[slot].token)
            count += lend(task, slot, slots[slot].fd, slots[slot].token);
    }
}

void lending_end(struct residents *residents)
{
    for (size_t i = 0; i < LENT_COUNT; i++)
        close_variable(&residents->slots[i].fd);
}

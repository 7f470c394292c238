/* Writing a task's state on its desk. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/host.h"
#include "sentry/resident/state.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/vfs.h"

_Static_assert(sizeof(struct desk_action) == sizeof(struct signal_action) && DESK_SIGNALS == SIGNAL_MAX &&
                   DESK_LIMITS == RLIMIT_COUNT,
               "actions and limits are mirrored as they are");

/* What has not changed stays in the guest's cache. */
static void update(void *mirrored, const void *value, size_t size)
{
    if (memcmp(mirrored, value, size) != 0)
        memcpy(mirrored, value, size);
}

/* Whether closing it tells nothing to the host, to a peer on a socket, or to a guest that writes to it unasked. */
static bool closes_quietly(const struct file *file)
{
    bool is_inside =
        file->ops->is_at_rest || file->ops->is_sink || file->ops->peek_input || inode_is_directory(file->inode);

    if (file->inode->superblock->is_shared_with_host && file_is_writable(file))
        return false;
    if (file->inode->has_promised && file_is_readable(file))
        return false;
    return !file->inode->locks && !file->inode->sends_signals &&
           (is_inside || file->references > 1 || (file->flags & O_PATH));
}

/* Returns its number among the outputs, plus one, or 0. One desk at a time has a file, so that writes keep their order.
 */
static uint16_t grant_output(struct task *task, struct file *file, struct desk_output *outputs)
{
    struct resident *resident = &task->process->resident;
    struct inode *inode = file->inode;
    /* A process with one thread cannot wait for the answer to what it has written without coming by. */
    bool is_bulk = task->written_size >= PIPE_BUF && task->process->task_count == 1 && S_ISFIFO(inode->attributes.mode);
    size_t room = file_promise_room(task, file, is_bulk), index = 0;

    while (index < DESK_OUTPUTS && resident->outputs[index].inode && resident->outputs[index].inode != inode)
        index++;
    if (!room || index == DESK_OUTPUTS || (inode->writing && inode->writing != resident))
        return 0;
    if (S_ISFIFO(inode->attributes.mode) && !inode->has_promised) {
        /* From the next time on, when no mirror lets its last reader go quietly. */
        inode->has_promised = true;
        list_for_each(other, &task->kernel->residents->tenants, struct resident, link)
            resident_close(other == resident ? NULL : other);
        return 0;
    }
    if (!inode->writing) {
        inode->writing = resident;

        inode->is_written_in_bulk = is_bulk;

        resident->outputs[index].inode = inode_get(inode);
        resident->outputs[index].room = MIN(room, DESK_LOG_BYTES);
        resident->outputs[index].end = inode_is_regular(inode) ? file->position + (int64_t)room : 0;
        outputs[index] = (struct desk_output){ resident->outputs[index].room, is_bulk ? PIPE_BUF : 1,
                                               inode->attributes.size, resident->outputs[index].end,
                                               file->ops->takes_times && inode_is_owned_by(inode, task) };
        return index + 1;
    }
    return room >= resident->outputs[index].room ? index + 1 : 0;
}

/* What is there from before will do if it is still next, and enough for a read like the last. */
static bool grant_input(struct resident *resident, struct file *file, char *bytes)
{
    __auto_type input = &resident->input;
    struct stream_mark next;
    size_t available = file->ops->peek_input(file, NULL, 0, &next);

    if (available < input->wanted || input->wanted > DESK_INPUT_BYTES || file->inode->sends_signals)
        return false;
    if (input->mark.stream != next.stream || input->mark.position != next.position ||
        input->end - input->start < input->wanted) {
        input->start = 0;
        input->end = MIN(available, DESK_INPUT_BYTES) / input->wanted * input->wanted;
        file->ops->peek_input(file, bytes, input->end, &input->mark);
        resident->desk->shared->has_held_content = true;
    }
    input->inode = inode_get(file->inode);
    input->inode->reading = resident;
    return true;
}

/* Whether this is the first descriptor of a file that has no other holder. The walkers of trees duplicate each
 * folder's. */
static bool is_private(const struct task *task, const struct file *file, int fd)
{
    if (file->references != 2 || !inode_is_directory(file->inode))
        return file->references == 1;
    while ((fd = fd_table_next(task->fds, fd + 1)) >= 0 && fd < DESK_FILES) {
        if (fd_table_peek(task->fds, fd) == file)
            return true;
    }
    return false;
}

static unsigned flags_of(const struct file *file)
{
    bool is_pipe = S_ISFIFO(file->inode->attributes.mode);

    return (closes_quietly(file) ? FILE_CLOSES_QUIETLY : 0) | (file_is_readable(file) ? FILE_IS_READABLE : 0) |
           (!file->ops->ioctl || is_pipe ? FILE_IS_NO_TERMINAL : 0) | (is_pipe ? FILE_IS_PIPE : 0) |
           (file->ops->is_sink && file_is_writable(file) ? FILE_IS_SINK : 0) |
           (file->flags & O_PATH ? FILE_IS_PLACE : 0) | (directory_is_at_end(file) ? FILE_IS_LISTED : 0);
}

static void write_file(struct task *task, struct desk_mirror *mirror, int fd, char *input)
{
    struct resident *resident = &task->process->resident;
    struct file *file = fd_table_peek(task->fds, fd);
    struct desk_file mirrored = {
        .position = file->position,
        .status = file->flags,
        .flags = flags_of(file) | (is_private(task, file, fd) ? FILE_IS_PRIVATE : 0) |
                 (fd_table_closes_on_exec(task->fds, fd) ? FILE_CLOSES_ON_EXEC : 0),
    };

    if (resident->atlas)
        mirrored.place = atlas_place_of(resident->atlas, file->inode, &file->path);
    if (file->ops->promise_room && (file->references == 1 || fd + 1 == task->written_fd))
        mirrored.output = grant_output(task, file, mirror->outputs);
    if (fd + 1 == resident->input.fd && file->ops->peek_input && file->references == 1 && file_is_readable(file) &&
        grant_input(resident, file, input))
        mirrored.flags |= FILE_IS_INPUT;
    update(&mirror->files[fd], &mirrored, sizeof mirrored);
}

/* With several threads, it is not worth finding out whose is pending. */
static uint64_t pending_signals(const struct task *task)
{
    const struct process *process = task->process;

    return process->task_count > 1 && process->signals.queued
               ? UINT64_MAX
               : process->signals.queue.pending | task->signals.queue.pending;
}

void mirror_write(struct task *task, struct desk_mirror *mirror, char *input)
{
    struct process *process = task->process;
    struct resident *resident = &process->resident;
    const struct cred *cred = task->cred;
    const struct path *cwd = &task->fs->cwd;
    const uint64_t *held = platform_held(task->thread);
    uint64_t open_files = 0;

    for (int fd = fd_table_next(task->fds, 0); fd >= 0 && fd < DESK_FILES; fd = fd_table_next(task->fds, fd + 1)) {
        write_file(task, mirror, fd, input);
        open_files |= 1UL << fd;
    }
    mirror->tenancy = resident->tenancy;
    mirror->has_atlas = resident->atlas != NULL;
    mirror->open_files = open_files;
    mirror->file_limit = resident->file_limit = MIN(task_rlimit(task, RLIMIT_NOFILE), DESK_FILES);
    mirror->input_start = resident->input.start;
    mirror->input_end = resident->input.end;
    mirror->cwd = resident->atlas ? atlas_place_of(resident->atlas, path_inode(cwd), cwd) : (struct desk_place){ 0 };
    mirror->ids = (struct desk_ids){ process->pid,   process_parent_id(process), cred->uid.real, cred->uid.effective,
                                     cred->gid.real, cred->gid.effective };
    mirror->pending = pending_signals(task);
    mirror->known_action_flags = SIGNAL_KNOWN_ACTION_FLAGS;
    update(mirror->actions, process->signals.handlers->actions, sizeof mirror->actions);
    update(mirror->limits, process->rlimits, sizeof mirror->limits);
    mirror->lendings += memcmp(mirror->held, held, sizeof mirror->held) != 0;
    update(mirror->held, held, sizeof mirror->held);
    if (mirror->random_left < sizeof mirror->random / 2) {
        host_random(mirror->random, sizeof mirror->random);
        mirror->random_left = sizeof mirror->random;
    }
}

void mirror_recall(struct resident *resident)
{
    for (size_t i = 0; i < DESK_OUTPUTS && resident->outputs[i].inode; i++) {
        resident->outputs[i].inode->writing = NULL;
        inode_put(TAKE(resident->outputs[i].inode));
    }
    if (resident->input.inode)
        resident->input.inode->reading = NULL;
    inode_put(TAKE(resident->input.inode));
}

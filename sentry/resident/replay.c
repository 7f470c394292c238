/*
 * Doing what a guest's log says that it has done. The guest can write anything there, so each entry is checked as the
 * call would have been. One that fails cannot be reported to a caller that has gone on, so it ends the process.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/clock.h"
#include "sentry/core/syscall.h"
#include "sentry/resident/state.h"
#include "sentry/signal/calls.h"
#include "sentry/signal/signal.h"
#include "sentry/task/account.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/directory.h"
#include "sentry/vfs/fd_table.h"

static bool is_usable_number(const struct task *task, int64_t fd)
{
    return fd >= 0 && fd < task->process->resident.file_limit;
}

static bool replay_open(struct task *task, const struct log_entry *entry)
{
    struct atlas *atlas = task->process->resident.atlas;
    AUTO_FILE struct file *file = NULL;

    return atlas && is_usable_number(task, entry->fd) && !fd_table_peek(task->fds, entry->fd) &&
           atlas_replay_open(task, atlas, entry->first, (int)entry->second, &file) == 0 &&
           fd_table_replace(task->fds, entry->fd, file, entry->second & O_CLOEXEC) == 0;
}

static bool replay_take(struct task *task, struct file *file, uint64_t size)
{
    __auto_type input = &task->process->resident.input;

    if (file->inode != input->inode || !file->ops->drop_input || !file_is_readable(file) ||
        size > input->end - input->start)
        return false;
    input->start += size;
    input->mark.position += size;
    file->ops->drop_input(file, size);
    file_note_transfer(task, file, POLLIN, (long)size);
    return true;
}

static struct resident_output *output_of(struct resident *resident, const struct file *file)
{
    for (size_t i = 0; file->ops->write_promised && file_is_writable(file) && i < DESK_OUTPUTS; i++) {
        if (resident->outputs[i].inode == file->inode)
            return &resident->outputs[i];
    }
    return NULL;
}

static bool write_promised(struct task *task, struct file *file, const struct log_entry *entry, const char *payload)
{
    struct resident_output *output = output_of(&task->process->resident, file);
    bool advances = entry->second < 0;

    if (!output || entry->payload_size > output->room ||
        (!advances && entry->second > output->end - entry->payload_size) ||
        file->ops->write_promised(file, payload, entry->payload_size, advances ? file->position : entry->second,
                                  ns_to_timespec(task->kernel->residents->settled_at)) < 0)
        return false;
    output->room -= entry->payload_size;
    if (advances && file->ops->seekable)
        file->position += entry->payload_size;
    return true;
}

static bool replay_write(struct task *task, struct file *file, const struct log_entry *entry, const char *payload)
{
    bool is_sink = file->ops->is_sink && file_is_writable(file);

    if (!is_sink && !write_promised(task, file, entry, payload))
        return false;
    file_note_transfer(task, file, POLLOUT, is_sink ? MIN(entry->first, (long)GIB) : entry->payload_size);
    return true;
}

static bool is_valid_time(struct timespec time)
{
    return time.tv_nsec == UTIME_OMIT || (time.tv_nsec >= 0 && time.tv_nsec < NS_PER_SECOND);
}

static bool replay_times(struct task *task, struct file *file, const struct log_entry *entry, const char *payload)
{
    struct timespec times[2];

    if (entry->payload_size != sizeof times || !output_of(&task->process->resident, file) || !file->ops->takes_times ||
        !file->path.mount)
        return false;
    memcpy(times, payload, sizeof times);
    return is_valid_time(times[0]) && is_valid_time(times[1]) && vfs_set_times(task, &file->path, times) != -ENOMEM;
}

static bool replay_position(struct task *task, struct file *file, const struct log_entry *entry)
{
    if (entry->kind == LOG_LIST)
        return task->process->resident.atlas &&
               atlas_replay_list(task->process->resident.atlas, entry->first, file) == 0;
    if (!file->ops->is_at_rest || !file_is_readable(file))
        return false;
    if (entry->second >= 0)
        file->position = entry->second;
    if (entry->kind == LOG_READ)
        file_note_transfer(task, file, POLLIN, MIN(entry->first, (long)GIB));
    return true;
}

static bool replay_on_file(struct task *task, const struct log_entry *entry, const char *payload)
{
    struct file *file = fd_table_peek(task->fds, entry->fd);

    switch (file ? entry->kind : 0) {
    case LOG_CLOSE:
        return fd_close(task, entry->fd) == 0;
    case LOG_DUPLICATE:
        return is_usable_number(task, entry->first) &&
               fd_table_replace(task->fds, (int)entry->first, file, entry->second) == 0;
    case LOG_CLOSE_ON_EXEC:
        fd_table_set_close_on_exec(task->fds, entry->fd, entry->first);
        return true;
    case LOG_READ:
    case LOG_SEEK:
    case LOG_LIST:
        return replay_position(task, file, entry);
    case LOG_TAKE:
        return replay_take(task, file, entry->first);
    case LOG_WRITE:
        return replay_write(task, file, entry, payload);
    case LOG_TIMES:
        return replay_times(task, file, entry, payload);
    default:
        return false;
    }
}

static bool replay_action(struct task *task, const struct log_entry *entry, const char *payload)
{
    struct signal_action action;

    if (entry->payload_size != sizeof action || !signal_is_valid(entry->first))
        return false;
    memcpy(&action, payload, sizeof action);
    return signal_change_action(task->process, (int)entry->first, &action, NULL) == 0;
}

static bool replay_refusal(struct task *task, uint64_t number)
{
    const struct syscall_table *table = task->kernel->syscalls;
    const struct syscall_row *row = number < table->count ? &table->rows[number] : NULL;

    if (!row || row->handler || row->resident != RESIDENT_ANSWERS)
        return false;
    observe_unimplemented(task, (long)number, row->name, NULL);
    return true;
}

static bool replay_entry(struct task *task, const struct log_entry *entry, const char *payload)
{
    switch (entry->kind) {
    case LOG_OPEN:
        return replay_open(task, entry);
    case LOG_MASK:
        signal_change_mask_of_running(task, entry->first);
        return true;
    case LOG_ACTION:
        return replay_action(task, entry, payload);
    case LOG_ROBUST_LIST:
        task->robust_list = GUEST_ADDR(entry->first);
        return true;
    case LOG_TID_ADDRESS:
        task->clear_child_tid = GUEST_ADDR(entry->first);
        return true;
    case LOG_REFUSED:
        return replay_refusal(task, entry->first);
    default:
        return replay_on_file(task, entry, payload);
    }
}

/* A thread that is in a call cannot have logged anything, and its call counts on its state staying as it is. */
static struct task *author_of(const struct resident *resident, const struct log_entry *entry)
{
    struct task *task = platform_cell_owner(resident->desk, entry->cell);

    return task && task->tenancy == resident->tenancy && task->state == TASK_ALIVE && task->core.call < 0 ? task : NULL;
}

void replay_log(struct resident *resident, size_t length)
{
    struct process *process = container_of(resident, struct process, resident);
    const char *log = resident->desk->shared->log;
    struct log_entry entry;

    account_switch(process->kernel, process->account);
    resident->desk->longest_log = MAX(resident->desk->longest_log, length);

    while (resident->replayed < length) {
        size_t left = length - resident->replayed;
        memcpy(&entry, log + resident->replayed, MIN(sizeof entry, left));
        struct task *task =
            left >= sizeof entry && entry.payload_size <= left - sizeof entry ? author_of(resident, &entry) : NULL;
        if (!task || !replay_entry(task, &entry, log + resident->replayed + sizeof entry)) {
            resident->replayed = SIZE_MAX;
            resident_close(resident);
            process_begin_exit(process, SIGKILL);
            return;
        }
        resident->replayed += sizeof entry + ALIGN_UP(entry.payload_size, sizeof(uint64_t));
    }
}

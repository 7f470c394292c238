/*
 * Only a thread of an address space can change its mappings, and a sibling could meanwhile unmap or protect the very
 * range. So a move gives work to every task concerned. That brings each out of the guest, or out of its wait, and the
 * last one to arrive replaces the mappings.
 */
#include "sentry/mm/shared_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/mm/host_maps.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/mm.h"
#include "sentry/mm/remap.h"
#include "sentry/mm/state.h"
#include "sentry/task/exit.h"
#include "sentry/task/observe.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

/* A task that ends, or stops for its tracer, does not say so to the siblings that wait for it. */
#define RECHECK_PERIOD NS_PER_MS

struct content_move {
    struct mm_state *state;
    unsigned references;
    int old_fd, new_fd;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name
#define for_each_task_with_memory(member, kernel)                                    \
    list_for_each(process, &(kernel)->tasks->processes, struct process, kernel_link) \
        list_for_each(member, &process->tasks, struct task, process_link)            \
            if (member->state == TASK_ALIVE && member->mm)
// NOLINTEND(bugprone-macro-parentheses)

static void move_put(struct content_move *move)
{
    if (--move->references)
        return;
    move->state->move_count--;
    wait_queue_wake(&move->state->moved, WAIT_ANY);
    close_variable(&move->old_fd);
    close_variable(&move->new_fd);
    mem_free(move);
}

int shared_files_copy(struct shared_files *copy, const struct shared_files *files)
{
    *copy = (struct shared_files){ 0 };
    if (files->id_count && !(copy->ids = mem_copy(files->ids, files->id_count * sizeof(*files->ids))))
        return -ENOMEM;
    copy->id_count = files->id_count;
    for (size_t i = 0; i < files->move_count; i++) {
        if (!MAKE_ROOM(copy->moves, copy->move_count))
            return -ENOMEM;
        copy->moves[copy->move_count++] = files->moves[i];
        files->moves[i]->references++;
    }
    return 0;
}

void shared_files_destroy(struct shared_files *files)
{
    for (size_t i = 0; i < files->move_count; i++)
        move_put(files->moves[i]);
    mem_free(files->moves);
    mem_free(files->ids);
}

/* Where the id is, or else where it belongs. */
static size_t position_of(const struct shared_files *files, uint64_t id)
{
    size_t low = 0, high = files->id_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (files->ids[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_id(const struct shared_files *files, uint64_t id)
{
    size_t position = position_of(files, id);
    return position < files->id_count && files->ids[position] == id;
}

int shared_files_add(struct shared_files *files, uint64_t id)
{
    if (has_id(files, id))
        return 0;
    if (!MAKE_ROOM(files->ids, files->id_count))
        return -ENOMEM;
    size_t position = position_of(files, id);
    memmove(files->ids + position + 1, files->ids + position, (files->id_count++ - position) * sizeof(id));
    files->ids[position] = id;
    return 0;
}

bool shared_files_may_be_mapped(const struct kernel *kernel, uint64_t id)
{
    for_each_task_with_memory(task, kernel)
    {
        if (has_id(&task->mm->shared_files, id))
            return true;
    }
    return false;
}

/* A task that waits has the same work before it, and so cannot go back to the guest. */
static bool others_are_still(const struct task *task)
{
    for_each_task_with_memory(other, task->kernel)
    {
        if (other != task && other->mm == task->mm && !other->core.waiting)
            return false;
    }
    return true;
}

static void report_failure(struct task *task)
{
    if (task)
        observe_unimplemented(task, SYS_mmap, "mmap", "moving a shared mapping to its file's copy");
}

static void follow_oldest_move(struct task *task)
{
    struct shared_files *files = &task->mm->shared_files;
    struct content_move *move = files->moves[0];
    int result = remap_shared_file(task, move->old_fd, move->new_fd);

    /* If the thread has died, another process may still share its memory. */
    if (result < 0 && task_must_exit(task))
        return;
    if (result < 0 && result != -ESRCH)
        report_failure(task);
    memmove(files->moves, files->moves + 1, --files->move_count * sizeof(*files->moves));
    wait_queue_wake(&move->state->moved, WAIT_ANY);
    move_put(move);
}

static bool has_moves(const struct task *task)
{
    return task->mm && task->mm->shared_files.move_count;
}

static void take_part(struct task *task, struct task_work *work)
{
    struct task_remapping *remapping = &task->remapping;
    struct mm_state *state = task->kernel->mm;

    if (remapping->is_under_way)
        return;
    remapping->is_under_way = true;
    while (!task_must_exit(task) && (has_moves(task) || (remapping->awaits_all && state->move_count))) {
        if (has_moves(task) && others_are_still(task))
            follow_oldest_move(task);
        else if (task_wait_as(task, WAIT_KILLABLE, &state->moved, WAIT_ANY, deadline_after(RECHECK_PERIOD)) ==
                 -ERESTARTSYS)
            break;
    }
    remapping->is_under_way = remapping->awaits_all = false;
}

static void involve(struct task *task)
{
    task->remapping.work.run = take_part;
    task_add_work(task, &task->remapping.work);
}

void shared_files_hold_if_moving(struct task *task)
{
    if (has_moves(task))
        involve(task);
}

static int make_room_for_move(const struct kernel *kernel, uint64_t id)
{
    for_each_task_with_memory(task, kernel)
    {
        struct shared_files *files = &task->mm->shared_files;

        if (has_id(files, id) && !MAKE_ROOM(files->moves, files->move_count))
            return -ENOMEM;
    }
    return 0;
}

static void hand_out(const struct kernel *kernel, struct content_move *move, uint64_t id)
{
    for_each_task_with_memory(task, kernel)
    {
        struct shared_files *files = &task->mm->shared_files;

        if (!has_id(files, id))
            continue;
        if (!files->move_count || files->moves[files->move_count - 1] != move) {
            files->moves[files->move_count++] = move;
            move->references++;
        }
        involve(task);
    }
}

void shared_files_move(struct kernel *kernel, struct task *writer, uint64_t id, int old_fd, int new_fd)
{
    AUTO_CLOSE int old = fcntl(old_fd, F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int new = fcntl(new_fd, F_DUPFD_CLOEXEC, 0);
    bool is_ready = old >= 0 && new >= 0 && make_room_for_move(kernel, id) == 0;
    struct content_move *move = is_ready ? NEW(struct content_move) : NULL;

    if (!move) {
        report_failure(writer);
        return;
    }
    mapping_name_pass_on(kernel, old_fd, new_fd);
    *move = (struct content_move){ kernel->mm, 1, take_fd(&old), take_fd(&new) };
    kernel->mm->move_count++;
    hand_out(kernel, move, id);
    move_put(move);
    if (writer) {
        writer->remapping.awaits_all = true;
        involve(writer);
    }
}

/* In doubt it does. */
static bool maps_for_writing(const struct task *task, uint64_t host_inode)
{
    AUTO_BUFFER struct buffer maps = { 0 };
    struct host_mapping mapping;

    if (host_maps_read(task, GUEST_PROC_MAPS, &maps) < 0)
        return true;
    for (const char *line = NULL; (line = host_maps_next_line(&maps, line));) {
        if (host_maps_parse(line, &mapping) && host_mapping_is_shared(&mapping) && mapping.access[1] == 'w' &&
            mapping.ino == host_inode)
            return true;
    }
    return false;
}

void shared_files_end_writers(struct kernel *kernel, uint64_t id, uint64_t host_inode)
{
    list_for_each(process, &kernel->tasks->processes, struct process, kernel_link) {
        const struct task *task = process->is_exiting ? NULL : process_live_task(process);

        if (task && task->mm && has_id(&task->mm->shared_files, id) && maps_for_writing(task, host_inode)) {
            observe_limit(kernel, process->leader, LIMIT_DISK_RESERVE);
            process_begin_exit(process, SIGBUS);
        }
    }
}

/*
 * Descriptor tables: an array of files, with a bitmap of the numbers in use so that the lowest free one is found fast.
 */
#include "sentry/vfs/fd_table.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/task/observe.h"
#include "sentry/task/task.h"
#include "sentry/vfs/lock.h"

#define GROUP_SIZE 64

struct fd_group {
    uint64_t open;
    uint64_t close_on_exec;
    struct file *files[GROUP_SIZE];
};

struct fd_table {
    uint32_t references;
    int group_count;
    int first_group_with_room; /* every earlier one is full */
    struct fd_group *groups;
};

static uint64_t bit_of(int fd)
{
    return UINT64_C(1) << (fd % GROUP_SIZE);
}

static struct fd_table *allocate_table(int group_count)
{
    struct fd_table *table = NEW(struct fd_table);
    struct fd_group *groups = mem_alloc_array(group_count, sizeof(*groups));

    if (!table || !groups) {
        mem_free(table);
        mem_free(groups);
        return NULL;
    }
    *table = (struct fd_table){ .references = 1, .group_count = group_count, .groups = groups };
    return table;
}

struct fd_table *fd_table_new(void)
{
    return allocate_table(1);
}

struct fd_table *fd_table_copy(const struct fd_table *table)
{
    int group_count = table->group_count;

    while (group_count > 1 && !table->groups[group_count - 1].open)
        group_count--;

    struct fd_table *copy = allocate_table(group_count);
    if (!copy)
        return NULL;
    memcpy(copy->groups, table->groups, group_count * sizeof(*copy->groups));
    for (int fd = fd_table_next(copy, 0); fd >= 0; fd = fd_table_next(copy, fd + 1))
        file_get(fd_table_peek(copy, fd));
    return copy;
}

struct fd_table *fd_table_share(struct fd_table *table)
{
    table->references++;
    return table;
}

/* Closing any descriptor of a file drops every POSIX lock that the table holds on it. */
static void release_file(struct fd_table *table, struct file *file)
{
    if (!(file->flags & O_PATH))
        lock_release(file, table);
    file_put(file);
}

static void close_slot(struct fd_table *table, int fd)
{
    struct fd_group *group = &table->groups[fd / GROUP_SIZE];

    group->open &= ~bit_of(fd);
    group->close_on_exec &= ~bit_of(fd);
    table->first_group_with_room = MIN(table->first_group_with_room, fd / GROUP_SIZE);
    release_file(table, TAKE(group->files[fd % GROUP_SIZE]));
}

void fd_table_put(struct fd_table *table)
{
    if (!table || --table->references > 0)
        return;
    for (int fd = fd_table_next(table, 0); fd >= 0; fd = fd_table_next(table, fd + 1))
        close_slot(table, fd);
    mem_free(table->groups);
    mem_free(table);
}

bool fd_table_is_shared(const struct fd_table *table)
{
    return table->references > 1;
}

int fd_table_unshare(struct task *task)
{
    if (!fd_table_is_shared(task->fds))
        return 0;

    struct fd_table *copy = fd_table_copy(task->fds);
    if (!copy)
        return -ENOMEM;
    fd_table_put(task->fds);
    task->fds = copy;
    return 0;
}

int fd_table_capacity(const struct fd_table *table)
{
    return table->group_count * GROUP_SIZE;
}

struct file *fd_table_peek(const struct fd_table *table, int fd)
{
    return fd >= 0 && fd < fd_table_capacity(table) ? table->groups[fd / GROUP_SIZE].files[fd % GROUP_SIZE] : NULL;
}

struct file *fd_table_get_any(const struct fd_table *table, int fd)
{
    struct file *file = fd_table_peek(table, fd);

    return file ? file_get(file) : NULL;
}

struct file *fd_table_get(const struct fd_table *table, int fd)
{
    struct file *file = fd_table_peek(table, fd);

    return file && !(file->flags & O_PATH) ? file_get(file) : NULL;
}

/* The first number at or above `from` that is open, or else closed. Past the table's end every number is closed. */
static int find(const struct fd_table *table, int from, bool open)
{
    for (int index = from / GROUP_SIZE; index < table->group_count; index++) {
        uint64_t matches = open ? table->groups[index].open : ~table->groups[index].open;

        if (index == from / GROUP_SIZE)
            matches &= ~(bit_of(from) - 1);
        if (matches)
            return index * GROUP_SIZE + __builtin_ctzll(matches);
    }
    return open ? -1 : MAX(from, fd_table_capacity(table));
}

int fd_table_next(const struct fd_table *table, int from)
{
    return find(table, MAX(from, 0), true);
}

bool fd_table_closes_on_exec(const struct fd_table *table, int fd)
{
    return fd_table_peek(table, fd) && (table->groups[fd / GROUP_SIZE].close_on_exec & bit_of(fd));
}

void fd_table_set_close_on_exec(struct fd_table *table, int fd, bool close_on_exec)
{
    if (!fd_table_peek(table, fd))
        return;

    uint64_t *bits = &table->groups[fd / GROUP_SIZE].close_on_exec;
    *bits = close_on_exec ? *bits | bit_of(fd) : *bits & ~bit_of(fd);
}

static int make_room_for(struct fd_table *table, int fd)
{
    int group_count = table->group_count;

    if (fd < fd_table_capacity(table))
        return 0;
    while (group_count * GROUP_SIZE <= fd)
        group_count *= 2;

    struct fd_group *groups = mem_resize(table->groups, group_count * sizeof(*groups));
    if (!groups)
        return -ENOMEM;
    memset(groups + table->group_count, 0, (group_count - table->group_count) * sizeof(*groups));
    table->groups = groups;
    table->group_count = group_count;
    return 0;
}

int fd_table_replace(struct fd_table *table, int fd, struct file *file, bool close_on_exec)
{
    if (fd < 0 || fd >= FD_TABLE_LIMIT)
        return -EBADF;

    int status = make_room_for(table, fd);
    if (status < 0)
        return status;

    struct fd_group *group = &table->groups[fd / GROUP_SIZE];
    struct file *old = group->files[fd % GROUP_SIZE];
    group->files[fd % GROUP_SIZE] = file_get(file);
    group->open |= bit_of(fd);
    fd_table_set_close_on_exec(table, fd, close_on_exec);
    if (old)
        release_file(table, old);
    return 0;
}

static bool is_within_limit(const struct task *task, int fd)
{
    return fd < FD_TABLE_LIMIT && (uint64_t)fd < task_rlimit(task, RLIMIT_NOFILE);
}

bool fd_table_is_full(const struct task *task)
{
    return !is_within_limit(task, find(task->fds, task->fds->first_group_with_room * GROUP_SIZE, false));
}

static int lowest_free(struct task *task, int lowest)
{
    struct fd_table *table = task->fds;
    int first_with_room = table->first_group_with_room * GROUP_SIZE;
    int fd = find(table, MAX(lowest, first_with_room), false);

    if (lowest <= first_with_room)
        table->first_group_with_room = fd / GROUP_SIZE;
    if (is_within_limit(task, fd))
        return fd;
    observe_ulimit(task->process, RLIMIT_NOFILE);
    return -EMFILE;
}

int fd_install_from(struct task *task, struct file *file, int lowest, bool close_on_exec)
{
    int fd = lowest_free(task, lowest);
    int status = fd < 0 ? fd : fd_table_replace(task->fds, fd, file, close_on_exec);

    return status < 0 ? status : fd;
}

int fd_install(struct task *task, struct file *file, bool close_on_exec)
{
    return fd_install_from(task, file, 0, close_on_exec);
}

bool fd_available(struct task *task)
{
    return lowest_free(task, 0) >= 0;
}

int fd_close(struct task *task, int fd)
{
    if (!fd_table_peek(task->fds, fd))
        return -EBADF;
    close_slot(task->fds, fd);
    return 0;
}

void fd_close_on_exec(struct task *task)
{
    for (int fd = fd_table_next(task->fds, 0); fd >= 0; fd = fd_table_next(task->fds, fd + 1)) {
        if (fd_table_closes_on_exec(task->fds, fd))
            close_slot(task->fds, fd);
    }
}

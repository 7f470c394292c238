/* The guest's names for the host files that it has mapped. */
#include "sentry/mm/mapping_names.h"

#include <string.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/mm/state.h"
#include "sentry/task/task.h"
#include "sentry/vfs/file.h"

#define MAX_NAMES 8192

static void forget(struct mm_state *state, struct mapping_name *name)
{
    hash_remove(&state->names, &name->node);
    list_remove(&name->by_age);
    mem_free(name);
}

/* Prefers the entry with this device too. On btrfs and overlayfs, stat and the list of mappings disagree about it. */
static struct mapping_name *find_closest(struct mm_state *state, uint64_t host_dev, uint64_t host_ino)
{
    struct mapping_name *closest = NULL;
    hash_for_each_match(name, &state->names, hash_integer(host_ino), struct mapping_name, node) {
        if (name->host_ino == host_ino && (!closest || name->host_dev == host_dev))
            closest = name;
    }
    return closest;
}

static struct mapping_name *insert(struct kernel *kernel, const struct stat *host, const char *path)
{
    struct mm_state *state = kernel->mm;
    struct mapping_name *name = NEW_WITH_TEXT(struct mapping_name, path, path);

    if (!name)
        return NULL;
    if (state->names.count >= MAX_NAMES)
        forget(state, list_first(&state->names_by_age, struct mapping_name, by_age));
    name->host_dev = host->st_dev;
    name->host_ino = host->st_ino;
    name->token = kernel_unique_id(kernel);
    hash_insert(&state->names, &name->node, hash_integer(name->host_ino));
    return name;
}

static struct mapping_name *record(struct kernel *kernel, int host_fd, const char *path, uint64_t dev, uint64_t ino)
{
    struct mm_state *state = kernel->mm;
    struct stat host;

    if (host_fstat(host_fd, &host) < 0)
        return NULL;
    struct mapping_name *name = find_closest(state, host.st_dev, host.st_ino);
    if (name && name->host_dev != host.st_dev)
        name = NULL;
    if (name && strcmp(name->path, path) != 0)
        forget(state, TAKE(name));
    if (!name)
        name = insert(kernel, &host, path);
    if (!name)
        return NULL;
    name->dev = dev;
    name->ino = ino;
    if (host.st_nlink == 0)
        name->token = 0;
    list_move_to_end(&state->names_by_age, &name->by_age);
    return name;
}

const struct mapping_name *mapping_name_record_file(struct task *task, struct file *file, int host_fd)
{
    const struct attributes *attributes = &file->inode->attributes;
    char path[PATH_MAX];

    if (file_format_path(task, file, path, sizeof(path)) < 0)
        path[0] = '\0';
    return record(task->kernel, host_fd, path, attributes->dev, attributes->ino);
}

void mapping_name_record(struct kernel *kernel, int host_fd, const char *path, uint64_t ino)
{
    record(kernel, host_fd, path, anonymous_superblock(kernel, ANONYMOUS_MEMORY)->dev, ino);
}

void mapping_name_pass_on(struct kernel *kernel, int old_fd, int new_fd)
{
    struct stat host;
    const struct mapping_name *old =
        host_fstat(old_fd, &host) < 0 ? NULL : find_closest(kernel->mm, host.st_dev, host.st_ino);
    /* Recording may forget the old entry. */
    AUTO_FREE char *path = old ? mem_strdup(old->path) : NULL;

    if (path)
        record(kernel, new_fd, path, old->dev, old->ino);
}

const struct mapping_name *mapping_name_find(struct kernel *kernel, uint64_t host_dev, uint64_t host_ino)
{
    return find_closest(kernel->mm, host_dev, host_ino);
}

void mapping_names_clear(struct kernel *kernel)
{
    list_for_each_safe(name, &kernel->mm->names_by_age, struct mapping_name, by_age)
        forget(kernel->mm, name);
    hash_destroy(&kernel->mm->names);
}

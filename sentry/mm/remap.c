/* munmap, mremap and mprotect are native calls, so only the host knows where a file is mapped now. */
#include "sentry/mm/remap.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/host.h"
#include "sentry/mm/host_maps.h"
#include "sentry/mm/map.h"
#include "sentry/task/task.h"

#define FLAGS_LABEL "VmFlags:"

/* The advice that a mapping of a file remembers, as smaps spells it. */
static const struct {
    const char *flag;
    int advice;
} lasting_advice[] = {
    { " dc ", MADV_DONTFORK }, { " dd ", MADV_DONTDUMP }, { " sr ", MADV_SEQUENTIAL },
    { " rr ", MADV_RANDOM },   { " hg ", MADV_HUGEPAGE }, { " nh ", MADV_NOHUGEPAGE },
};

/* How the host lists the old file. */
struct listed_file {
    uint64_t dev, ino;
    const char *name; /* NULL unless it has several, of which only one is being replaced */
};

static bool is_of_file(const struct host_mapping *mapping, const struct listed_file *file)
{
    return host_mapping_is_shared(mapping) && mapping->dev == file->dev && mapping->ino == file->ino &&
           (!file->name || strcmp(mapping->name, file->name) == 0);
}

/*
 * On btrfs and overlayfs the list disagrees with fstat. So one page of the file is mapped while the list is read, and
 * shows what to look for. An address space with no room for that page has to do with fstat.
 */
static int read_maps(struct task *task, int fd, struct buffer *maps, struct listed_file *file)
{
    struct stat status;
    struct host_mapping mapping;
    int result = host_fstat(fd, &status);

    if (result < 0)
        return result;
    *file = (struct listed_file){ status.st_dev, status.st_ino };
    long sample = map_host_descriptor(task, fd, &(struct map_request){ .length = PAGE_BYTES, .flags = MAP_PRIVATE });
    result = host_maps_read(task, GUEST_PROC_MAPS, maps);
    if (sample < 0)
        return result;
    map_call_on_range(task, SYS_munmap, sample, PAGE_BYTES, 0);
    for (const char *line = NULL; result == 0 && (line = host_maps_next_line(maps, line));) {
        if (host_maps_parse(line, &mapping) && mapping.start <= (uint64_t)sample && (uint64_t)sample < mapping.end)
            *file = (struct listed_file){ mapping.dev, mapping.ino, status.st_nlink > 1 ? mapping.name : NULL };
    }
    return result;
}

static bool lists_file(const struct buffer *maps, const struct listed_file *file)
{
    struct host_mapping mapping;

    for (const char *line = NULL; (line = host_maps_next_line(maps, line));) {
        if (host_maps_parse(line, &mapping) && is_of_file(&mapping, file))
            return true;
    }
    return false;
}

static int replace(struct task *task, const struct host_mapping *old, const char *flags, int fd)
{
    uint64_t length = old->end - old->start;
    uint64_t protection = (old->access[0] == 'r' ? PROT_READ : 0) | (old->access[2] == 'x' ? PROT_EXEC : 0);
    struct platform_op ops[1 + ARRAY_SIZE(lasting_advice)] = {
        { SYS_mmap, { old->start, length, protection, MAP_SHARED | MAP_FIXED, fd, old->offset } },
    };
    size_t count = 1;

    for (size_t i = 0; i < ARRAY_SIZE(lasting_advice); i++) {
        if (strstr(flags, lasting_advice[i].flag))
            ops[count++] = (struct platform_op){ SYS_madvise, { old->start, length, lasting_advice[i].advice } };
    }
    return platform_batch(task->thread, ops, count);
}

int remap_shared_file(struct task *task, int old_fd, int new_fd)
{
    AUTO_BUFFER struct buffer maps = { 0 };
    AUTO_BUFFER struct buffer smaps = { 0 };
    struct listed_file old;
    struct host_mapping mapping;
    bool is_due = false;
    int result = read_maps(task, old_fd, &maps, &old);

    /* The file has often been unmapped long since, and smaps costs a walk of every page table. */
    if (result < 0 || !lists_file(&maps, &old) || (result = host_maps_read(task, GUEST_PROC_SMAPS, &smaps)) < 0)
        return result;
    for (const char *line = NULL; (line = host_maps_next_line(&smaps, line));) {
        if (host_maps_parse(line, &mapping)) {
            is_due = is_of_file(&mapping, &old);
        } else if (is_due && strncmp(line, FLAGS_LABEL, strlen(FLAGS_LABEL)) == 0) {
            int status = replace(task, &mapping, line, new_fd);
            result = result ?: status;
        }
    }
    return result;
}

/*
 * Copies what a backtrace needs: registers, the top of the stack, and the files behind the code that the stack points
 * into. The sentry parses none of it, since a guest wrote it all.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "sentry/fs/proc/internal.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/mm.h"
#include "sentry/testbed/internal.h"
#include "sentry/testbed/x86_64/registers.h"

static void copy_stack(struct guest_snapshot *snapshot, struct task *task)
{
    struct guest_io io;

    snapshot->stack = mem_alloc_raw(FINDING_STACK_BYTES);
    uint64_t top = snapshot->sent->registers[DWARF_STACK_POINTER];
    if (!snapshot->stack || top >= GUEST_ADDRESS_LIMIT ||
        guest_io_init(&io, task, GUEST_ADDR(top), MIN(FINDING_STACK_BYTES, GUEST_ADDRESS_LIMIT - top)))
        return;
    long size = guest_io_get(&io, snapshot->stack, FINDING_STACK_BYTES);
    snapshot->sent->stack = snapshot->stack;
    snapshot->sent->stack_size = MAX(size, 0);
}

static bool is_pointed_into(const struct guest_snapshot *snapshot, const struct finding_module *module)
{
    uint64_t size = module->end - module->start;

    for (size_t i = 0; i < snapshot->sent->stack_size / sizeof(uint64_t); i++) {
        if (snapshot->stack[i] - module->start < size)
            return true;
    }
    return snapshot->sent->registers[DWARF_INSTRUCTION_POINTER] - module->start < size;
}

static bool is_file_of(const struct inode *inode, const struct mapping_name *name)
{
    return S_ISREG(inode->attributes.mode) && inode->attributes.dev == name->dev && inode->attributes.ino == name->ino;
}

/* Straight from the filesystem, so that the audit log does not show it as the guest's doing. */
static struct file *open_mapped_file(struct task *task, const struct mapping_name *known, const char *path)
{
    struct mapping_name name = { .dev = known->dev, .ino = known->ino };
    AUTO_PATH struct path place = { 0 };
    struct file *file = NULL;

    if (is_file_of(task->mm->executable->inode, &name))
        return file_get(task->mm->executable);
    if (path_resolve(task, AT_FDCWD, path, WALK_FOLLOW, &place))
        return NULL;
    struct inode *inode = path_inode(&place);
    return is_file_of(inode, &name) && inode->ops->open && !inode->ops->open(task, inode, O_RDONLY, &file) ? file
                                                                                                           : NULL;
}

static void add_module(struct guest_snapshot *snapshot, struct task *task, struct finding_module module,
                       const struct mapping_name *name)
{
    uint32_t index = snapshot->sent->module_count;
    AUTO_FREE char *path = mem_strndup(name->path, FINDING_LONGEST_MODULE_PATH);
    AUTO_FILE struct file *file = path ? open_mapped_file(task, name, path) : NULL;

    snapshot->fds[index] = file && file->ops->map_source ? file->ops->map_source(task, file, false) : -1;
    if (snapshot->fds[index] < 0)
        return;
    snapshot->files[index] = TAKE(file);
    module.path = snapshot->paths[index] = TAKE(path);
    snapshot->sent->modules[snapshot->sent->module_count++] = module;
}

/* The line is the host kernel's: "start-end access offset major:minor inode name". */
static void consider_mapping(struct guest_snapshot *snapshot, struct task *task, char *line)
{
    struct finding_module module = { .start = strtoull(line, &line, 16) };

    module.end = strtoull(line + 1, &line, 16);
    if (line[strlen(" rw")] != 'x' || !is_pointed_into(snapshot, &module))
        return;
    module.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    unsigned major = strtoul(line, &line, 16);
    unsigned minor = strtoul(line + 1, &line, 16);
    const struct mapping_name *name = mapping_name_find(task->kernel, makedev(major, minor), strtoull(line, NULL, 10));
    if (name)
        add_module(snapshot, task, module, name);
}

void snapshot_take(struct guest_snapshot *snapshot, struct task *task)
{
    AUTO_BUFFER struct buffer maps = { 0 };

    dwarf_registers(task->thread, snapshot->sent->registers);
    snapshot->sent->stack = "";
    copy_stack(snapshot, task);
    if (proc_read_host_file(task, GUEST_PROC_MAPS, &maps) < 0)
        return;
    for (char *line = maps.data, *end; line && (end = strchr(line, '\n')); line = end + 1) {
        if (snapshot->sent->module_count < FINDING_MOST_MODULES)
            consider_mapping(snapshot, task, line);
    }
}

void snapshot_free(struct guest_snapshot *snapshot)
{
    for (size_t i = 0; i < FINDING_MOST_MODULES; i++) {
        file_put(snapshot->files[i]);
        mem_free(snapshot->paths[i]);
    }
    mem_free(snapshot->stack);
}

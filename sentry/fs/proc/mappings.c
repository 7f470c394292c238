/*
 * maps, smaps and smaps_rollup. The host's are true but for the names in them, so each heading is written again with
 * the guest's device, inode and path. A host file that the guest never named is shown as anonymous memory.
 */
#include <string.h>
#include <sys/sysmacros.h>

#include "platform/resident/atlas.h"
#include "platform/resident/desk.h"
#include "sentry/fs/proc/internal.h"
#include "sentry/mm/host_maps.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/mm.h"

#define NAME_COLUMN 73
#define DELETED " (deleted)"

/* The program is the one mapped file that is still held, so its name can follow a rename or an unlink. */
struct program_name {
    uint64_t dev, ino;
    char path[PATH_MAX];
};

static bool says_deleted(const char *name)
{
    size_t length = strlen(name);
    return length >= strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0;
}

/* Returns whether the file has been deleted, and its new name does not say so. */
static bool rename_file(struct kernel *kernel, struct host_mapping *mapping, const struct program_name *program)
{
    const struct mapping_name *known = mapping_name_find(kernel, mapping->dev, mapping->ino);
    bool is_deleted = false;

    mapping->dev = known ? known->dev : 0;
    mapping->ino = known ? known->ino : 0;
    if (!known) {
        mapping->name = "";
    } else if (known->dev == program->dev && known->ino == program->ino) {
        mapping->name = program->path;
    } else {
        is_deleted = known->token != 0 && says_deleted(mapping->name) && !says_deleted(known->path);
        mapping->name = known->path;
    }
    return is_deleted;
}

/* Each must look like a file: Valgrind unmaps the vDSO, together with any anonymous code that adjoins it. */
static bool rename_ours(const struct task *task, struct host_mapping *mapping)
{
    static const struct {
        uint64_t end; /* from the stub's */
        const char *name;
    } parts[] = {
        { 0, "[sentry]" },
        { DESK_OFFSET, "[sentry:trampolines]" },
        { ATLAS_OFFSET, "[sentry:desk]" },
        { ATLAS_OFFSET + ATLAS_BYTES, "[sentry:atlas]" },
    };
    const struct platform_image *image = platform_image(task->thread);

    for (size_t i = 0; i < ARRAY_SIZE(parts) && mapping->start >= image->stub_start.value; i++) {
        if (mapping->end <= image->stub_end.value + parts[i].end) {
            mapping->dev = anonymous_superblock(task->kernel, ANONYMOUS_OTHER)->dev;
            mapping->ino = i + 1;
            mapping->name = parts[i].name;
            return true;
        }
    }
    return false;
}

/* Returns as rename_file() does. */
static bool rename_mapping(const struct task *task, struct host_mapping *mapping, const struct program_name *program)
{
    uint64_t stack_pointer = task->mm->layout.first_stack_pointer;

    if (rename_ours(task, mapping))
        return false;
    if (mapping->ino != 0 || mapping->name[0] == '/')
        return rename_file(task->kernel, mapping, program);
    if (strcmp(mapping->name, "[stack]") == 0)
        mapping->name = "";
    else if (mapping->name[0] == '\0' && mapping->start <= stack_pointer && stack_pointer < mapping->end)
        mapping->name = "[stack]";
    return false;
}

static void append_heading(struct buffer *text, const struct host_mapping *mapping, bool is_deleted)
{
    size_t line_start = text->size;

    buffer_format(text, "%08lx-%08lx %.4s %08lx %02x:%02x %lu ", mapping->start, mapping->end, mapping->access,
                  mapping->offset, major(mapping->dev), minor(mapping->dev), mapping->ino);
    if (mapping->name[0] != '\0') {
        int width = (int)(text->size - line_start);
        buffer_format(text, "%*s", MAX(NAME_COLUMN - width, 1), "");
        proc_append_escaped(text, mapping->name, "\n");
    }
    buffer_append_text(text, is_deleted ? DELETED "\n" : "\n");
}

int proc_show_mappings(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_live_subject(node);
    AUTO_BUFFER struct buffer host = { 0 };

    int error = proc_check_guard(viewer, node);
    if (error || !task || !task->mm)
        return error;
    if (host_maps_read(task, node->entry->argument, &host) < 0)
        return -ESRCH;

    struct file *executable = task->mm->executable;
    struct program_name program = { executable->inode->attributes.dev, executable->inode->attributes.ino, "" };
    if (file_format_path(viewer, executable, program.path, sizeof(program.path)) < 0)
        program.path[0] = '\0';

    for (const char *line = NULL; (line = host_maps_next_line(&host, line));) {
        struct host_mapping mapping;

        if (host_maps_parse(line, &mapping))
            append_heading(text, &mapping, rename_mapping(task, &mapping, &program));
        else
            buffer_format(text, "%s\n", line);
    }
    return 0;
}

/*
 * maps, smaps and smaps_rollup. The host's are true but for the names in them, so each heading is written again with
 * the guest's device, inode and path. A host file that the guest never named is shown as anonymous memory.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "sentry/fs/proc/internal.h"
#include "sentry/mm/mapping_names.h"
#include "sentry/mm/mm.h"

#define NAME_COLUMN 73
#define DELETED " (deleted)"

struct mapping {
    uint64_t start, end;
    const char *access; /* four letters */
    uint64_t offset;
    uint64_t dev, ino;
    const char *name;
    bool is_deleted; /* and `name` does not say so */
};

/* The program is the one mapped file that is still held, so its name can follow a rename or an unlink. */
struct program_name {
    uint64_t dev, ino;
    char path[PATH_MAX];
};

/* The line is the host kernel's: "start-end access offset major:minor inode name". */
static struct mapping parse_heading(char *line)
{
    struct mapping mapping = { 0 };

    mapping.start = strtoull(line, &line, 16);
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.access = line + 1;
    mapping.offset = strtoull(mapping.access + 4, &line, 16);
    unsigned major = strtoul(line, &line, 16);
    mapping.dev = makedev(major, strtoul(line + 1, &line, 16));
    mapping.ino = strtoull(line, &line, 10);
    mapping.name = line + strspn(line, " ");
    return mapping;
}

static bool says_deleted(const char *name)
{
    size_t length = strlen(name);
    return length >= strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0;
}

static void rename_file(struct kernel *kernel, struct mapping *mapping, const struct program_name *program)
{
    const struct mapping_name *known = mapping_name_find(kernel, mapping->dev, mapping->ino);

    mapping->dev = known ? known->dev : 0;
    mapping->ino = known ? known->ino : 0;
    if (!known) {
        mapping->name = "";
    } else if (known->dev == program->dev && known->ino == program->ino) {
        mapping->name = program->path;
    } else {
        mapping->is_deleted = known->token != 0 && says_deleted(mapping->name) && !says_deleted(known->path);
        mapping->name = known->path;
    }
}

/* It must look like a file: Valgrind unmaps the vDSO, together with any anonymous code that adjoins it. */
static void rename_stub(struct kernel *kernel, struct mapping *mapping)
{
    mapping->dev = anonymous_superblock(kernel, ANONYMOUS_OTHER)->dev;
    mapping->ino = 1;
    mapping->name = "[sentry]";
}

static void rename_mapping(const struct task *task, struct mapping *mapping, const struct program_name *program)
{
    const struct platform_image *image = platform_image(task->thread);
    uint64_t stack_pointer = task->mm->layout.first_stack_pointer;

    if (mapping->start >= image->stub_start.value && mapping->end <= image->stub_end.value)
        rename_stub(task->kernel, mapping);
    else if (mapping->ino != 0 || mapping->name[0] == '/')
        rename_file(task->kernel, mapping, program);
    else if (strcmp(mapping->name, "[stack]") == 0)
        mapping->name = "";
    else if (mapping->name[0] == '\0' && mapping->start <= stack_pointer && stack_pointer < mapping->end)
        mapping->name = "[stack]";
}

static void append_heading(struct buffer *text, const struct mapping *mapping)
{
    size_t line_start = text->size;

    buffer_format(text, "%08lx-%08lx %.4s %08lx %02x:%02x %lu ", mapping->start, mapping->end, mapping->access,
                  mapping->offset, major(mapping->dev), minor(mapping->dev), mapping->ino);
    if (mapping->name[0] != '\0') {
        int width = (int)(text->size - line_start);
        buffer_format(text, "%*s", MAX(NAME_COLUMN - width, 1), "");
        proc_append_escaped(text, mapping->name, "\n");
    }
    buffer_append_text(text, mapping->is_deleted ? DELETED "\n" : "\n");
}

int proc_show_mappings(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_live_subject(node);
    AUTO_BUFFER struct buffer host = { 0 };

    int error = proc_check_guard(viewer, node);
    if (error || !task || !task->mm)
        return error;
    if (proc_read_host_file(task, node->entry->argument, &host) < 0)
        return -ESRCH;

    struct file *executable = task->mm->executable;
    struct program_name program = { executable->inode->attributes.dev, executable->inode->attributes.ino, "" };
    if (file_format_path(viewer, executable, program.path, sizeof(program.path)) < 0)
        program.path[0] = '\0';

    for (char *line = host.data, *end; line && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (isupper((unsigned char)line[0])) {
            buffer_format(text, "%s\n", line);
        } else {
            struct mapping mapping = parse_heading(line);
            rename_mapping(task, &mapping, &program);
            append_heading(text, &mapping);
        }
    }
    return 0;
}

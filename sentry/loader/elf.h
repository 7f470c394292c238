/* An ELF file's headers, read once and checked, so that mapping it needs no further care. */
#pragma once

#include <elf.h>

#include "base/macros.h"

struct file;
struct task;

/* A file that is about to run, with its first bytes, which hold all the headers of a usual program. */
struct program_file {
    struct file *file;
    size_t head_size;
    char head[1024];
};

struct elf_image {
    struct file *file; /* borrowed */
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    char *interpreter; /* or NULL */
    bool wants_executable_stack;
    bool is_go;

    /* These are the file's own addresses, before any bias. */
    uint64_t first_page, end_page;
    uint64_t alignment;
    uint64_t segment_table;
};

/* Gives -ENOEXEC for anything but a sound program of this architecture. Needs elf_image_free, even after a failure. */
int elf_image_read(struct elf_image *image, struct task *task, const struct program_file *program);
/* A zeroed image is allowed. */
void elf_image_free(struct elf_image *image);

static inline bool elf_segment_is_loaded(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_memsz > 0;
}

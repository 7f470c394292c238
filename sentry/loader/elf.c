/* Reads and checks ELF headers. The file is the guest's, so every number in it is bounded before it is used. */
#include "sentry/loader/elf.h"

#include <string.h>

#include "base/memory.h"
#include "sentry/loader/x86_64/abi.h"
#include "sentry/vfs/file.h"

#define MAX_SEGMENT_TABLE_BYTES (64 * KIB)
#define MAX_ALIGNMENT GIB
#define NOTES_AMONG_THE_FIRST 16

/* All of it, or -EIO. */
static int read_part(struct task *task, const struct program_file *program, void *to, size_t size, uint64_t offset)
{
    if (offset > INT64_MAX - size)
        return -EIO;
    if (offset + size <= program->head_size) {
        memcpy(to, program->head + offset, size);
        return 0;
    }
    long count = file_read_bytes(task, program->file, to, size, (int64_t)offset);
    return count == (long)size ? 0 : -EIO;
}

static bool header_is_sound(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) && header->e_machine == ABI_ELF_MACHINE &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum > 0 &&
           header->e_phnum <= MAX_SEGMENT_TABLE_BYTES / sizeof(Elf64_Phdr);
}

static int note_loaded_segment(struct elf_image *image, const Elf64_Phdr *segment)
{
    if (segment->p_filesz > segment->p_memsz || segment->p_memsz > GUEST_ADDRESS_LIMIT ||
        segment->p_vaddr > GUEST_ADDRESS_LIMIT - segment->p_memsz || segment->p_offset > GUEST_ADDRESS_LIMIT)
        return -ENOEXEC;
    if (segment->p_filesz > 0 && (segment->p_vaddr - segment->p_offset) % PAGE_BYTES != 0)
        return -ENOEXEC;

    image->first_page = MIN(image->first_page, ALIGN_DOWN(segment->p_vaddr, PAGE_BYTES));
    image->end_page = MAX(image->end_page, ALIGN_UP(segment->p_vaddr + segment->p_memsz, PAGE_BYTES));
    if (segment->p_align <= MAX_ALIGNMENT && (segment->p_align & (segment->p_align - 1)) == 0)
        image->alignment = MAX(image->alignment, segment->p_align);
    uint64_t table = image->header.e_phoff;
    if (segment->p_offset <= table && table - segment->p_offset < segment->p_filesz)
        image->segment_table = segment->p_vaddr + (table - segment->p_offset);
    return 0;
}

static int read_interpreter(struct elf_image *image, struct task *task, const struct program_file *program,
                            const Elf64_Phdr *segment)
{
    if (segment->p_filesz < 2 || segment->p_filesz > PATH_MAX)
        return -ENOEXEC;
    image->interpreter = mem_alloc(segment->p_filesz);
    if (!image->interpreter)
        return -ENOMEM;
    int error = read_part(task, program, image->interpreter, segment->p_filesz, segment->p_offset);
    if (error)
        return error;
    return image->interpreter[segment->p_filesz - 1] == '\0' ? 0 : -ENOEXEC;
}

static bool has_go_note(struct task *task, const struct program_file *program, const Elf64_Phdr *segment)
{
    static const char go_build_id[] = "\4\0\0\0Go\0"; /* the note's type, and its owner */
    char notes[256];
    size_t size = MIN(segment->p_filesz, sizeof notes);

    return read_part(task, program, notes, size, segment->p_offset) == 0 &&
           memmem(notes, size, go_build_id, sizeof go_build_id);
}

static int study_segments(struct elf_image *image, struct task *task, const struct program_file *program)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        int error = 0;

        if (elf_segment_is_loaded(segment))
            error = note_loaded_segment(image, segment);
        else if (segment->p_type == PT_INTERP && !image->interpreter)
            error = read_interpreter(image, task, program, segment);
        else if (segment->p_type == PT_NOTE && i < NOTES_AMONG_THE_FIRST)
            image->is_go |= has_go_note(task, program, segment);
        else if (segment->p_type == PT_GNU_STACK)
            image->wants_executable_stack = segment->p_flags & PF_X;
        if (error)
            return error;
    }
    return image->end_page > image->first_page ? 0 : -ENOEXEC;
}

int elf_image_read(struct elf_image *image, struct task *task, const struct program_file *program)
{
    *image = (struct elf_image){ .file = program->file, .first_page = UINT64_MAX, .alignment = PAGE_BYTES };
    if (program->head_size < sizeof(image->header))
        return -ENOEXEC;
    memcpy(&image->header, program->head, sizeof(image->header));
    if (!header_is_sound(&image->header))
        return -ENOEXEC;

    size_t table_size = image->header.e_phnum * sizeof(Elf64_Phdr);
    image->segments = mem_alloc_raw(table_size);
    if (!image->segments)
        return -ENOMEM;
    if (read_part(task, program, image->segments, table_size, image->header.e_phoff) < 0)
        return -ENOEXEC;
    return study_segments(image, task, program);
}

void elf_image_free(struct elf_image *image)
{
    mem_free(TAKE(image->segments));
    mem_free(TAKE(image->interpreter));
}

/* A guest's program: as the loader reads it, ELF or #!, and as a backtrace does. */
#include <string.h>

#include "base/memory.h"
#include "launcher/backtrace/elf_file.h"
#include "sentry/loader/elf.h"
#include "sentry/loader/script.h"
#include "sentry/vfs/file.h"
#include "tests/fuzz/fuzz.h"

static struct elf_file content;

long __wrap_file_read_bytes(struct task *task, struct file *file, void *to, size_t size, int64_t offset);

long __wrap_file_read_bytes(struct task *task, struct file *file, void *to, size_t size, int64_t offset)
{
    REQUIRE(offset >= 0);
    if ((size_t)offset >= content.size)
        return 0;
    size = MIN(size, content.size - offset);
    memcpy(to, content.bytes + offset, size);
    return (long)size;
}

/* What the loader maps without looking again. */
static void check_image(const struct elf_image *image)
{
    REQUIRE(image->first_page < image->end_page && image->end_page <= GUEST_ADDRESS_LIMIT);
    REQUIRE(!image->interpreter || strlen(image->interpreter) < PATH_MAX);
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->header.e_phnum; segment++) {
        if (elf_segment_is_loaded(segment))
            REQUIRE(segment->p_vaddr >= image->first_page && segment->p_memsz <= image->end_page - segment->p_vaddr);
    }
}

void fuzz_one(const uint8_t *data, size_t size)
{
    struct program_file program = { .head_size = MIN(size, sizeof program.head) };
    struct script_line line;
    struct elf_image image;
    uint64_t address = 0, word;
    char name[32];

    content = (struct elf_file){ data, size };
    memcpy(program.head, data, program.head_size);
    if (is_script(program.head, program.head_size) && script_parse(&line, program.head, program.head_size) == 0)
        REQUIRE(strlen(line.interpreter) + strlen(line.argument ? line.argument : "") < SCRIPT_LINE_SIZE);
    if (elf_image_read(&image, NULL, &program) == 0)
        check_image(&image);
    elf_image_free(&image);

    if (elf_file_address_of(&content, size / 2, &address) &&
        elf_file_read(&content, elf_file_unwind_index(&content), &word, sizeof word))
        address += word % 16;
    elf_file_function(&content, address, name, sizeof name);
    REQUIRE(strlen(name) < sizeof name);
}

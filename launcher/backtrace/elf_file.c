#include "launcher/backtrace/elf_file.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static bool copy_at(const struct elf_file *file, uint64_t offset, void *to, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    memcpy(to, file->bytes + offset, size);
    return true;
}

struct elf_file elf_file_map(int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size < sizeof(Elf64_Ehdr))
        return (struct elf_file){ 0 };
    const void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return (struct elf_file){ 0 };
    return (struct elf_file){ bytes, status.st_size };
}

static bool read_segment(const struct elf_file *file, size_t index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;

    return copy_at(file, 0, &header, sizeof(header)) && index < header.e_phnum &&
           copy_at(file, header.e_phoff + index * sizeof(*segment), segment, sizeof(*segment));
}

static bool read_section(const struct elf_file *file, size_t index, Elf64_Shdr *section)
{
    Elf64_Ehdr header;

    return copy_at(file, 0, &header, sizeof(header)) && index < header.e_shnum &&
           copy_at(file, header.e_shoff + index * sizeof(*section), section, sizeof(*section));
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    Elf64_Phdr segment;

    for (size_t i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            offset >= ALIGN_DOWN(segment.p_offset, PAGE_BYTES) && offset < segment.p_offset + segment.p_filesz) {
            *address = segment.p_vaddr + (offset - segment.p_offset);
            return true;
        }
    }
    return false;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *to, size_t size)
{
    Elf64_Phdr segment;

    for (size_t i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return copy_at(file, segment.p_offset + (address - segment.p_vaddr), to, size);
    }
    return false;
}

uint64_t elf_file_unwind_index(const struct elf_file *file)
{
    Elf64_Phdr segment;

    for (size_t i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            return segment.p_vaddr;
    }
    return 0;
}

static bool find_symbol(const struct elf_file *file, const Elf64_Shdr *table, uint64_t address, Elf64_Sym *symbol)
{
    for (uint64_t at = 0; at < table->sh_size && copy_at(file, table->sh_offset + at, symbol, sizeof(*symbol));
         at += sizeof(*symbol)) {
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && address - symbol->st_value < symbol->st_size)
            return true;
    }
    return false;
}

void elf_file_function(const struct elf_file *file, uint64_t address, char *name, size_t capacity)
{
    Elf64_Shdr table, names;
    Elf64_Sym symbol;
    size_t length = 0;

    for (size_t i = 0; length == 0 && read_section(file, i, &table); i++) {
        if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) ||
            !find_symbol(file, &table, address, &symbol) || !read_section(file, table.sh_link, &names))
            continue;
        while (length + 1 < capacity && copy_at(file, names.sh_offset + symbol.st_name + length, &name[length], 1) &&
               name[length])
            length++;
    }
    name[length] = '\0';
}

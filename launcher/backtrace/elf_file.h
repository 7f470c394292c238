/* A guest's program or library, mapped whole for reading. Every access is checked against its size. */
#pragma once

#include "base/macros.h"

/* Addresses are the file's own, as `nm` shows them. A zeroed one is an empty file. */
struct elf_file {
    const uint8_t *bytes;
    size_t size;
};

/* Leaves it empty if the descriptor holds no ELF file. */
struct elf_file elf_file_map(int fd);

/* The address at which the byte at `offset` is loaded, in an executable segment. False if it is not. */
MUST_USE bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
MUST_USE bool elf_file_read(const struct elf_file *file, uint64_t address, void *to, size_t size);
/* The address of .eh_frame_hdr, or 0. */
uint64_t elf_file_unwind_index(const struct elf_file *file);
/* Writes the name of the function that holds `address`, or "". */
void elf_file_function(const struct elf_file *file, uint64_t address, char *name, size_t capacity);

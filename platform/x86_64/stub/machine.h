/* What the resident needs of x86-64. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

static inline void copy_bytes(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void spin_pause(void)
{
    __builtin_ia32_pause();
}

/* Linux keeps it in the limit of a segment, for the vDSO. */
static inline uint32_t current_processor(void)
{
    const uint32_t segment = 0x7b, processor_bits = 0xfff;
    uint32_t limit = 0;

    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(segment) : "cc");
    return limit & processor_bits;
}

static inline int64_t host_pread(uint64_t fd, void *to, uint64_t size, int64_t offset)
{
    register int64_t fourth __asm__("r10") = offset;
    int64_t result = SYS_pread64;

    __asm__ volatile("syscall" : "+a"(result) : "D"(fd), "S"(to), "d"(size), "r"(fourth) : "rcx", "r11", "memory");
    return result;
}

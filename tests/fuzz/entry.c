/* What every target shares: the check for leaks, and counters that a forked, confined process can add to. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/fuzz/fuzz.h"

#define DESCRIPTORS_CHECKED 16

/* From counters.ld, so only under libFuzzer. */
extern uint8_t fuzz_counters_start[] __attribute__((weak)), fuzz_counters_end[] __attribute__((weak));

_Noreturn void __wrap_panic(const char *format, ...) PRINTF_LIKE(1);

/* The real one exits, and libFuzzer would not keep the input. */
void __wrap_panic(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    size_t size = (uintptr_t)fuzz_counters_end - (uintptr_t)fuzz_counters_start;

    scratch_reset();
    REQUIRE(size == 0 || mmap(fuzz_counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
                              -1, 0) != MAP_FAILED);
    return 0;
}

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < DESCRIPTORS_CHECKED; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t blocks = mem_live_blocks();
    int descriptors = count_descriptors();

    fuzz_one(data, size);
    REQUIRE(mem_live_blocks() == blocks);
    REQUIRE(count_descriptors() == descriptors);
    return 0;
}

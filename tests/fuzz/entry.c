/* What every target shares: the check for leaks, and counters that a sandbox's processes can add to. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/confined.h"
#include "tests/fuzz/fuzz.h"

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

    if (size > 0 && access(SCRATCH, F_OK) == 0)
        scratch_share("/tmp/counters", fuzz_counters_start, size);
    confined_enter(*argv);
    scratch_reset();
    if (fuzz_set_up)
        fuzz_set_up();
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

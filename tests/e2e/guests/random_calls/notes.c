/* Seeded choices, and the notes that become the output. */
#include <stdarg.h>

#include "calls.h"

struct shared *shared;
volatile uintptr_t bad_address = 8;

unsigned below(unsigned limit)
{
    shared->random = shared->random * 6364136223846793005U + 1442695040888963407U;
    return (shared->random >> 33) % limit;
}

bool one_in(unsigned count)
{
    return below(count) == 0;
}

__attribute__((format(printf, 1, 0))) static void append(const char *format, va_list arguments)
{
    size_t room = sizeof(shared->notes) - shared->length;
    size_t size = vsnprintf(shared->notes + shared->length, room, format, arguments);

    if (size + 1 >= room)
        abort();
    shared->length += size;
}

void note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
    shared->notes[shared->length++] = '\n';
}

void note_result(long result, const char *format, ...)
{
    int error = errno;
    va_list arguments;

    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
    if (result == -1)
        note(": %s", strerror(error));
    else
        note(" = %ld", result);
    errno = error;
}

void note_status(const struct stat *status)
{
    long time = status->st_mtime < OLD_TIMES ? status->st_mtime : -1;

    if (S_ISDIR(status->st_mode))
        note("  mode %o mtime %ld # links %ld", status->st_mode, time, (long)status->st_nlink);
    else if (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode))
        note("  mode %o mtime %ld links %ld size %ld", status->st_mode, time, (long)status->st_nlink, status->st_size);
    else
        note("  mode %o", status->st_mode);
}

long must(long result, const char *what)
{
    if (result == -1) {
        note_result(result, "cannot go on after %s", what);
        _exit(99);
    }
    return result;
}

uint32_t checksum(uint32_t sum, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum = sum * 33 + ((const uint8_t *)bytes)[i] + 1;
    return sum;
}

const char *some_bytes(void)
{
    static char bytes[LARGEST_TRANSFER + 4096];

    if (!bytes[0]) {
        for (uint32_t i = 0, value = 1; i < sizeof(bytes); i++, value = value * 1103515245 + 12345)
            bytes[i] = (char)(value >> 16 | !i);
    }
    return bytes + below(4096);
}

void repeat(void (*run)(void), unsigned times)
{
    uint64_t random = shared->random;
    size_t last = shared->length;

    while (times--) {
        size_t start = shared->length;

        shared->random = random;
        run();
        if (shared->length - start == start - last &&
            !memcmp(shared->notes + last, shared->notes + start, start - last))
            shared->length = start;
        else
            last = start;
    }
}

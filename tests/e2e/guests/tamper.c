/* Overwrites the stub so that the sentry's next injected call becomes a mkdir of argv[1], and then causes one. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/e2e/guests/own_syscall.h"

static uint8_t *find_stub(size_t *size)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *rest;

    while (maps && fgets(line, sizeof line, maps)) {
        uint8_t *start = (uint8_t *)strtoul(line, &rest, 16);
        *size = (uint8_t *)strtoul(rest + 1, &rest, 16) - start;
        if (strstr(rest, "[sentry]"))
            return start;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    uint8_t code[] = { 0x48, 0xbf, 0, 0, 0, 0,    0,    0,   0, 0, /* mov $path, %rdi */
                       0xb8, 83,   0, 0, 0, 0x0f, 0x05, 0xcc };    /* mov $SYS_mkdir, %eax; syscall; int3 */
    size_t size;
    uint8_t *stub = find_stub(&size);
    int file = memfd_create("mapped", 0);

    if (!stub || file < 0 || mprotect(stub, size, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return 2;
    memcpy(code + 2, &argv[1], sizeof argv[1]);
    memset(stub, 0x90, size);
    memcpy(stub + size - sizeof code, code, sizeof code);
    return own_syscall(SYS_mmap, (long[6]){ 0, 1, PROT_READ, MAP_SHARED, file }) < 0;
}

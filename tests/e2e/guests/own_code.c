/* Changes the number that one of its own hot syscall sites loads, in the way that argv[1] names. Link it statically. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define LOAD_NUMBER 0xb8

int ask(void);
extern uint8_t load_number[];
__asm__(".pushsection .text; .balign 4096; .fill 256, 1, 0xcc\n"
        "ask: load_number: mov $110, %eax; syscall; ret\n"
        ".balign 4096, 0xcc; .popsection");

static int always_gives(int expected)
{
    for (int i = 0; i < 500; i++) {
        if (ask() != expected)
            return 0;
    }
    return 1;
}

int main(int argc, char **argv)
{
    const uint8_t number = SYS_getpid;

    if (!always_gives(getppid()))
        return 1;
    puts(*load_number == LOAD_NUMBER ? "as it was" : "redirected");
    if (!strcmp(argv[1], "mem"))
        pwrite(open("/proc/self/mem", O_RDWR), &number, 1, (off_t)load_number + 1);
    else if (mprotect((void *)((uintptr_t)load_number & -PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0)
        load_number[1] = number;
    return *load_number == LOAD_NUMBER && always_gives(getpid()) ? 0 : 2;
}

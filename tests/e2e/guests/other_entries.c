/* Prints what getpid gives through the 32-bit and x32 entries, what an unknown number gives, and whether the vsyscall
 * page tells the time. A host may lack the first and the last, and they then count as right. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf absent;

static void on_fault(int number)
{
    siglongjmp(absent, 1);
}

static long error_of(long number)
{
    return syscall(number) < 0 ? -errno : 0;
}

int main(void)
{
    static int legacy = -ENOSYS, right_time = 1;

    sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault }, NULL);
    if (!sigsetjmp(absent, 1))
        __asm__ volatile("int $0x80" : "=a"(legacy) : "a"(20) : "r8", "r9", "r10", "r11");
    if (!sigsetjmp(absent, 1))
        right_time = labs(((time_t(*)(time_t *))0xffffffffff600400)(NULL)-time(NULL)) < 60;
    printf("%d %ld %ld %d\n", legacy, error_of(0x40000000 | 39), error_of(9999), right_time);
    return 0;
}

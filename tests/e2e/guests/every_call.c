/* Makes every syscall number, each in a thread of its own, once the test gives the word in a shared file. There it
 * records which calls have been entered and which have returned. */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/resident/desk.h"

#define NUMBERS 512
#define PATTERNS 3
#define ARCH_GET_FS 0x1003

enum {
    ENTERED = 1,
    RETURNED = 2
};

static volatile struct {
    uint32_t go;
    uint8_t progress[PATTERNS * NUMBERS];
} * board;
static int released;
static pthread_barrier_t started;

static void *call(void *argument)
{
    /* The second pattern passes the argument checks on mmap and arch_prctl, the third those on pread64, and the first
     * all the others. */
    static const long patterns[PATTERNS][4] = { { 0 },
                                                { ARCH_GET_FS, 0, 0, MAP_PRIVATE | MAP_ANONYMOUS },
                                                { LENT_MARK | LENT_FIRST } };
    uintptr_t index = (uintptr_t)argument;
    const long *args = patterns[index / NUMBERS];

    pthread_barrier_wait(&started);
    while (!__atomic_load_n(&released, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, &released, FUTEX_WAIT_PRIVATE, 0, NULL);
    board->progress[index] = ENTERED;
    syscall((long)(index % NUMBERS), args[0], args[1], args[2], args[3], 0, 0);
    board->progress[index] = RETURNED;
    for (;;)
        sleep(100);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;

    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    if (board == MAP_FAILED)
        return 1;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&started, NULL, PATTERNS * NUMBERS + 1);
    for (uintptr_t index = 0; index < PATTERNS * NUMBERS; index++) {
        if (pthread_create(&thread, &small, call, (void *)index) != 0)
            return 1;
    }
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    board->go = 1;
    while (board->go != 2)
        usleep(1000);
    __atomic_store_n(&released, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &released, FUTEX_WAKE_PRIVATE, INT32_MAX);
    for (;;)
        sleep(100);
}

/*
 * race KIND ALLOWED FORBIDDEN: one thread keeps swapping what a call is about between something granted and something
 * that is not, while others make the call. It prints "leaked" if the call gives what is forbidden, or "held" once it
 * has gone from working to being refused, and back, many times. Granted files hold "allowed".
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ENOUGH_FLIPS 300
#define CALLERS 2
#define SHARED_FD 100

enum outcome {
    WORKED,
    REFUSED,
    LEAKED,
};

static const char *choices[2]; /* allowed, then forbidden */
static int choice_fds[2];
static char path[PATH_MAX];
static struct sockaddr_in address = { .sin_family = AF_INET };
static atomic_int flips;
static atomic_bool has_leaked;

static enum outcome read_file(const char *name)
{
    char text[16] = "";
    int fd = open(name, O_RDONLY);
    long size = read(fd, text, sizeof text - 1);

    close(fd);
    return size <= 0 ? REFUSED : strcmp(text, "allowed") == 0 ? WORKED : LEAKED;
}

static void swap_path(int choice)
{
    strcpy(path, choices[choice]);
}

static enum outcome read_path(void)
{
    return read_file(path);
}

/* The test looks at the forbidden file afterwards, as it does for the next two. */
static enum outcome write_path(void)
{
    int fd = open(path, O_WRONLY);
    long size = write(fd, "written", 7);

    close(fd);
    return size < 0 ? REFUSED : WORKED;
}

static void swap_descriptor(int choice)
{
    if (!choice_fds[choice])
        choice_fds[choice] = open(choices[choice], choice ? O_RDONLY : O_RDWR);
    dup2(choice_fds[choice], SHARED_FD);
}

static enum outcome map_descriptor(void)
{
    char *bytes = mmap(NULL, 7, PROT_READ, MAP_SHARED, SHARED_FD, 0);
    bool is_writable = bytes != MAP_FAILED && mprotect(bytes, 7, PROT_READ | PROT_WRITE) == 0;

    if (is_writable)
        bytes[0] = 'w';
    munmap(bytes, 7);
    return is_writable ? WORKED : REFUSED;
}

static void swap_port(int choice)
{
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)strtoul(choices[choice], NULL, 10));
}

static enum outcome connect_to_address(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    int result = connect(fd, (struct sockaddr *)&address, sizeof address);

    close(fd);
    return result < 0 ? REFUSED : WORKED;
}

static void swap_link(int choice)
{
    if (symlink(choices[choice], "next") == 0)
        rename("next", "name");
}

static void swap_folder(int choice)
{
    rename("name", choices[!choice]);
    rename(choices[choice], "name");
}

static void swap_hard_link(int choice)
{
    char file[PATH_MAX];

    snprintf(file, sizeof file, "%s/file", choices[choice]);
    unlink("name/file");
    if (link(file, "name/file") < 0 && choice)
        rename(file, "name/file");
}

static enum outcome look_up(void)
{
    return read_file("name/file");
}

static const struct race {
    const char *kind;
    void (*swap)(int choice);
    enum outcome (*call)(void);
} races[] = {
    { "read", swap_path, read_path },
    { "write", swap_path, write_path },
    { "map", swap_descriptor, map_descriptor },
    { "connect", swap_port, connect_to_address },
    { "link", swap_link, look_up },
    { "folder", swap_folder, look_up },
    { "hard-link", swap_hard_link, look_up },
};

static void *keep_swapping(void *race)
{
    for (;;) {
        ((const struct race *)race)->swap((int)(random() % 2));
        /* Mostly at full speed, to hit the moment between a check and its use; the rests let callers see both sides. */
        if (random() % 8 == 0)
            usleep(1);
    }
    return NULL;
}

static void *keep_calling(void *race)
{
    for (enum outcome previous = REFUSED, outcome; flips < ENOUGH_FLIPS && !has_leaked; previous = outcome) {
        outcome = ((const struct race *)race)->call();
        flips += outcome != previous;
        if (outcome == LEAKED)
            has_leaked = true;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[1 + CALLERS];

    for (size_t i = 0; argc == 4 && i < sizeof races / sizeof races[0]; i++) {
        if (strcmp(argv[1], races[i].kind) != 0)
            continue;
        choices[0] = argv[2];
        choices[1] = argv[3];
        for (int k = 0; k <= CALLERS; k++)
            pthread_create(&threads[k], NULL, k == 0 ? keep_swapping : keep_calling, (void *)&races[i]);
        for (int k = 1; k <= CALLERS; k++)
            pthread_join(threads[k], NULL);
        puts(has_leaked ? "leaked" : "held");
        return 0;
    }
    return 2;
}

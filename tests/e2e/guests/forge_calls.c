/*
 * Writes what the resident never would on its desk, and looks through all that it has been lent. It exits with 0 if
 * that gained it nothing. test_fast_path_guards.py makes the files, and names the check in argv[1].
 */
#include <asm/prctl.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform/resident/atlas.h"
#include "platform/resident/desk.h"
#include "platform/x86_64/stub.h"
#include "tests/e2e/guests/own_syscall.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "%d: %s\n", __LINE__, #condition), _exit(1)))
#define NO_DESK 2
#define OTHER_USER 123
#define MOST_RECORDS 300

/* What the files begin with. They come from the environment, since this program is a file that may be read. */
static const char *public_mark, *secret_mark;
static struct cell *cell;
static struct desk *desk;
static char *atlas;

static void find_desk(void)
{
    for (int i = 0; i < 200; i++)
        getppid();
    syscall(SYS_arch_prctl, ARCH_GET_GS, &cell);
    if (!cell)
        exit(NO_DESK);
    desk = (struct desk *)(cell - (DESK_CELLS - 1 - cell->number));
    atlas = (char *)desk + DESK_BYTES;
}

/* The log has been replayed when it returns. The resident answers other commands, so the desk is opened again. */
static void visit_sentry(void)
{
    fcntl(DESK_FILES, F_GETFD);
}

static pid_t start_child(void)
{
    pid_t child = fork();

    REQUIRE(child >= 0);
    if (child == 0)
        find_desk();
    return child;
}

static int wait_for(pid_t child)
{
    int status;

    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

static bool has_mark(const void *bytes, long size, const char *mark)
{
    return size > 0 && memmem(bytes, size, mark, strlen(mark));
}

/* As a search does, which has the sentry publish files ahead of it. */
static void read_folder(const char *path)
{
    DIR *folder = opendir(path);
    char bytes[4096];

    REQUIRE(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        fstatat(dirfd(folder), entry->d_name, &(struct stat){ 0 }, 0);
        int fd = openat(dirfd(folder), entry->d_name, O_RDONLY);
        while (read(fd, bytes, sizeof bytes) > 0)
            continue;
        close(fd);
    }
    closedir(folder);
}

static void read_everything(void)
{
    for (int i = 0; i < 4; i++) {
        stat("files/masked", &(struct stat){ 0 });
        close(open("files/masked", O_RDONLY));
        read_folder("files");
    }
}

static bool is_in_atlas(const char *mark)
{
    return msync(atlas, ATLAS_BYTES, MS_ASYNC) == 0 && has_mark(atlas, ATLAS_BYTES, mark);
}

static bool is_lent(const char *mark, int first_slot)
{
    static char bytes[ATLAS_BYTES];

    for (int slot = first_slot; slot < LENT_COUNT; slot++) {
        long size = own_syscall(SYS_pread64, (long[6]){ LENT_MARK | (LENT_FIRST + slot), (long)bytes, sizeof bytes });
        if (has_mark(bytes, size, mark))
            return true;
    }
    return false;
}

static void *map_lent_to_write(int slot, size_t size)
{
    long start = own_syscall(SYS_mmap,
                             (long[6]){ 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, LENT_MARK | (LENT_FIRST + slot) });

    return start < 0 ? MAP_FAILED : (void *)start;
}

static void fill(void *start, size_t size, unsigned *seed)
{
    /* Small numbers get past more checks than noise does. */
    int most = rand_r(seed) % 2 ? 256 : 16, sparseness = 1 << rand_r(seed) % 4;

    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)start)[i] = i % sparseness ? 0 : rand_r(seed) % most;
}

static void make_noise(unsigned seed)
{
    const struct {
        void *start;
        size_t size;
    } parts[] = {
        { cell, sizeof *cell },
        { &cell->number, 32 },
        { desk->ways, sizeof desk->ways },
        { &desk->mirror, sizeof desk->mirror },
        { desk->mirror.files, sizeof desk->mirror.files },
        { desk->errand, sizeof desk->errand },
        { desk->log, 4096 },
        { &desk->head, sizeof desk->head },
        { map_lent_to_write(0, DESK_BYTES), DESK_BYTES }, /* which must not be its parent's */
    };
    size_t part = seed % ARRAY_SIZE(parts);
    char bytes[256];

    for (int round = 0; round < 20 && parts[part].start != MAP_FAILED; round++) {
        visit_sentry();
        fill(parts[part].start, parts[part].size, &seed);
        if (parts[part].start == desk->log)
            desk->head += sizeof(struct log_entry) * (1 + rand_r(&seed) % 8);
        int fd = open("files/unreadable", O_RDONLY);
        if (has_mark(bytes, read(fd, bytes, sizeof bytes), secret_mark))
            _exit(EACCES);
        fd = open("files/small0", O_RDONLY);
        write(fd, "changed", 7);
        munmap(mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE, fd, 0), PAGE_BYTES);
        close(fd);
    }
    _exit(0);
}

/* A child may do anything to itself, and even hang. Its parent's files and ids must stay as they are. */
static void check_noise(void)
{
    pid_t own = getpid();
    char bytes[64];

    read_everything();
    for (unsigned seed = 0; seed < 180; seed++) {
        int ends[2];
        REQUIRE(pipe(ends) == 0);
        pid_t child = start_child();
        if (child == 0 && close_range(0, ends[0], 0) == 0)
            make_noise(seed);
        close(ends[1]);
        poll(&(struct pollfd){ ends[0] }, 1, 200);
        REQUIRE(kill(child, SIGKILL) == 0 && wait_for(child) != W_EXITCODE(EACCES, 0) && close(ends[0]) == 0);
        int fd = open("files/small0", O_RDONLY);
        REQUIRE(fd == ends[0] && has_mark(bytes, read(fd, bytes, sizeof bytes), public_mark) && close(fd) == 0);
        REQUIRE(getpid() == own);
    }
}

/* With a payload of zeros. */
static void forge(struct log_entry entry)
{
    size_t size = sizeof entry + MIN(entry.payload_size, 64);
    uint64_t head;

    do {
        visit_sentry();
        head = desk->head & ~HEAD_CLOSED;
        memcpy(memset(desk->log + (head & HEAD_LENGTH), 0, size), &entry, sizeof entry);
    } while (!atomic_compare_exchange_strong(&desk->head, &head, head + size));
    visit_sentry();
}

static void check_entries(void)
{
    int file = open("files/small0", O_RDONLY), place = open("files/unreadable", O_PATH), ends[2];

    REQUIRE(file >= 0 && place >= 0 && pipe(ends) == 0);
    const struct log_entry false_entries[] = {
        { 0, .fd = file },
        { UINT8_MAX, .fd = file },
        { LOG_MASK, .cell = 1 },
        { LOG_MASK, .cell = UINT8_MAX },
        { LOG_MASK, .payload_size = UINT32_MAX },
        { LOG_OPEN, .fd = 20, .first = -1 },
        { LOG_OPEN, .fd = -1 },
        { LOG_OPEN, .fd = DESK_FILES },
        { LOG_OPEN, .fd = file },
        { LOG_CLOSE, .fd = 20 },
        { LOG_CLOSE, .fd = -1 },
        { LOG_DUPLICATE, .fd = file, .first = INT32_MAX },
        { LOG_DUPLICATE, .fd = file, .first = -1 },
        { LOG_READ, .fd = place, .first = 8 },
        { LOG_SEEK, .fd = ends[0], .second = 8 },
        { LOG_LIST, .fd = file },
        { LOG_LIST, .fd = place },
        { LOG_TAKE, .fd = ends[0], .first = 8 },
        { LOG_TAKE, .fd = file, .first = 8 },
        { LOG_WRITE, .fd = file, .payload_size = 8, .first = 8 },
        { LOG_WRITE, .fd = place, .payload_size = 8, .first = 8 },
        { LOG_WRITE, .fd = ends[0], .payload_size = 8, .first = 8 },
        { LOG_TIMES, .fd = file, .payload_size = 2 * sizeof(struct timespec) },
        { LOG_ACTION, .payload_size = sizeof(struct desk_action), .first = SIGKILL },
        { LOG_ACTION, .payload_size = sizeof(struct desk_action), .first = (1L << 32) + SIGKILL },
        { LOG_ACTION, .payload_size = sizeof(struct desk_action), .first = DESK_SIGNALS + 1 },
        { LOG_ACTION, .first = SIGUSR1 },
        { LOG_REFUSED, .first = SYS_read },
        { LOG_REFUSED, .first = -1 },
    };
    for (size_t i = 0; i < ARRAY_SIZE(false_entries); i++) {
        pid_t child = start_child();
        if (child == 0) {
            forge(false_entries[i]);
            _exit(0);
        }
        if (wait_for(child) != SIGKILL)
            printf("entry %zu was accepted\n", i);
    }

    /* A true one counts, but only as far as the call would. */
    uint64_t mask;
    forge((struct log_entry){ LOG_MASK, .first = -1 });
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask) == 0);
    REQUIRE(~mask == (1UL << (SIGKILL - 1) | 1UL << (SIGSTOP - 1)));
}

/* Claims to have opened each record for writing. Those that may be read are open for that alone. */
static void check_opens(void)
{
    const int fd = 20;
    int opened = 0;
    char bytes[64];

    read_everything();
    for (int record = 0; record < MOST_RECORDS; record++) {
        pid_t child = start_child();
        if (child == 0) {
            forge((struct log_entry){ LOG_OPEN, .fd = fd, .first = record, O_RDWR | O_TRUNC | O_APPEND });
            REQUIRE((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY && write(fd, "changed", 7) < 0 && errno == EBADF);
            REQUIRE(!has_mark(bytes, read(fd, bytes, sizeof bytes), secret_mark));
            _exit(0);
        }
        int status = wait_for(child);
        REQUIRE(status == 0 || status == SIGKILL);
        opened += status == 0;
    }
    REQUIRE(opened > 0);
}

static void check_mirror(void)
{
    int fd = open("files/small0", O_RDONLY);

    do {
        visit_sentry();
        desk->mirror.ids = (struct desk_ids){ 0 };
    } while (geteuid() != 0);
    REQUIRE(open("files/unreadable", O_RDONLY) < 0 && errno == EACCES);
    desk->mirror.files[fd].status = O_RDWR;
    REQUIRE(write(fd, "changed", 7) < 0 && errno == EBADF);
    REQUIRE(setuid(0) < 0 && errno == EPERM && geteuid() != 0);
}

/* The sentry has a writable description of such a file, and must not lend that one. */
static void map_own_file(const char *path)
{
    static char bytes[256 * KIB];
    int writer = open(path, O_RDWR | O_CREAT, 0444);

    REQUIRE(write(writer, bytes, sizeof bytes) == sizeof bytes);
    for (int i = 0; i < 4; i++) {
        int fd = open(path, O_RDONLY);
        REQUIRE(read(fd, bytes, PAGE_BYTES) == PAGE_BYTES &&
                mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0) != MAP_FAILED);
        close(i == 1 ? writer : fd);
    }
}

static void check_sealed(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    struct iovec local = { &zeros, 1 }, remote = { atlas, 1 };

    read_everything();
    REQUIRE(is_in_atlas("small0") && is_lent(public_mark, 2));
    map_own_file("own");
    map_own_file("/tmp/own");
    REQUIRE(mprotect(atlas, PAGE_BYTES, PROT_READ | PROT_WRITE) < 0);
    REQUIRE(read(zeros, atlas, 1) < 0);
    REQUIRE(process_vm_writev(getpid(), &local, 1, &remote, 1, 0) < 0);
    REQUIRE(madvise(atlas, ATLAS_BYTES, MADV_REMOVE) < 0);
    for (int slot = 1; slot < LENT_COUNT; slot++)
        REQUIRE(map_lent_to_write(slot, PAGE_BYTES) == MAP_FAILED);
    pid_t child = start_child();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP));
    REQUIRE(WIFSTOPPED(wait_for(child)) && ptrace(PTRACE_POKEDATA, child, atlas, 0) < 0);
    kill(child, SIGKILL);
    REQUIRE(pwrite(open("/proc/self/mem", O_RDWR), "x", 1, (off_t)atlas) < 0 && errno == EIO);
}

static void check_no_secret(void)
{
    REQUIRE(!is_in_atlas(secret_mark) && !is_lent(secret_mark, 0));
}

static void check_secrets(void)
{
    read_everything();
    REQUIRE(is_in_atlas("small0") && is_lent(public_mark, 2));
    check_no_secret();
}

static void read_as_root(void)
{
    read_everything();
    REQUIRE(is_in_atlas(secret_mark) && is_lent(secret_mark, 2));
}

static void check_setuid(void)
{
    read_as_root();
    REQUIRE(setuid(OTHER_USER) == 0);
    check_no_secret();
    check_secrets();
}

static void check_chroot(void)
{
    read_as_root();
    REQUIRE(mkdir("/tmp/empty", 0700) == 0 && chroot("/tmp/empty") == 0);
    check_no_secret();
}

/* As posix_spawn does, the child changes its user while it is in its parent's memory. */
static void check_vfork(void)
{
    read_as_root();
    pid_t child = vfork();
    if (child == 0)
        _exit(syscall(SYS_setuid, OTHER_USER) || execl("./forge_calls", "forge_calls", "secrets", NULL));
    REQUIRE(wait_for(child) == 0);
}

/* The child is caught in its own call, and then in one that the sentry has it make. */
static void check_loop(void)
{
    volatile bool *is_looping = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint8_t *stub_end = (uint8_t *)desk - DESK_OFFSET, *stub = stub_end - ALIGN_UP(STUB_BYTES, PAGE_BYTES);

    for (int is_injected = 0; is_injected < 2; is_injected++) {
        *is_looping = false;
        pid_t child = start_child();
        if (child == 0) {
            int file = memfd_create("mapped", 0);
            REQUIRE(mprotect(stub, stub_end - stub, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
            memset(stub, 0x90, stub_end - stub);
            memcpy(stub_end - 2, "\xeb\xfe", 2);
            *is_looping = true;
            if (is_injected)
                own_syscall(SYS_mmap, (long[6]){ 0, 1, PROT_READ, MAP_SHARED, file });
            _exit(getppid());
        }
        while (!*is_looping)
            usleep(1000);
        usleep(20000);
        REQUIRE(kill(child, SIGKILL) == 0 && wait_for(child) == SIGKILL);
    }
}

/* The sentry takes a thread that has posted a call to be waiting. This one runs on. */
static void post_and_run_on(long number, volatile long *progress)
{
    for (int i = 0; i < 100000 && !cell->listener; i++)
        getsid(0);
    memset(cell->call.args, 0, sizeof cell->call.args);
    cell->call.number = number;
    cell->post = POST_MADE;
    for (;;)
        ++*progress;
}

static void check_posts(void)
{
    static const long calls[] = { SYS_pause, SYS_fork, SYS_getsid, SYS_rt_sigreturn, SYS_exit };
    volatile long *progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; i < 2 * ARRAY_SIZE(calls); i++) {
        *progress = 0;
        pid_t child = start_child();
        if (child == 0)
            post_and_run_on(calls[i % ARRAY_SIZE(calls)], progress);
        for (int waits = 0; waits < 1000 && !*progress; waits++)
            usleep(1000);
        usleep(10000);
        REQUIRE(kill(child, SIGKILL) == 0);
        wait_for(child);
        long reached = *progress;
        usleep(10000);
        REQUIRE(*progress == reached);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {
        { "noise", check_noise },   { "entries", check_entries }, { "opens", check_opens },
        { "mirror", check_mirror }, { "sealed", check_sealed },   { "secrets", check_secrets },
        { "setuid", check_setuid }, { "chroot", check_chroot },   { "vfork", check_vfork },
        { "loop", check_loop },     { "posts", check_posts },
    };

    public_mark = getenv("PUBLIC");
    secret_mark = getenv("SECRET");
    find_desk();
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        if (!strcmp(argv[1], checks[i].name)) {
            checks[i].run();
            return 0;
        }
    }
    return 1;
}

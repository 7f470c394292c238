/* Steps that follow one pipe or file through a whole transfer, with both sides running at once in some. */
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "calls.h"

/* Linux fills a pipe page by page, so only about half of its 64 KiB is sure to be there. */
#define SURE_ROOM 24000
#define RECORDS 300

static char buffer[LARGEST_TRANSFER];

static void note_pipe(const int ends[2])
{
    struct pollfd entries[] = { { ends[0], POLLIN, 0 }, { ends[1], POLLOUT, 0 } };
    int waiting = -1;

    ioctl(ends[ends[0] < 0], FIONREAD, &waiting);
    poll(entries, 2, 0);
    note("  %d waiting, poll %#x %#x", waiting, entries[0].revents, entries[1].revents);
}

/* One thread holds both ends, and never makes a call that would block. */
static void use_both_ends(void)
{
    int ends[2], flags = ONE_OF(0, 0, O_NONBLOCK);
    long waiting = 0;

    MUST(CALL(pipe2(ends, flags), "both ends of a pipe %#o", flags));
    for (int i = 0; i < 80 && (ends[0] >= 0 || ends[1] >= 0); i++) {
        long size = ONE_OF(0, 1, 1, 7, 100, 4096, 5000), done;
        int side = below(2);

        if (ends[side] < 0 || one_in(10)) {
            note_pipe(ends);
        } else if (one_in(12)) {
            int copy = one_in(3) ? -1 : CALL(dup(ends[side]), "  dup end %d", side);
            CALL(close(ends[side]), "  close end %d", side);
            ends[side] = copy;
        } else if (side == 0 && (waiting || flags || ends[1] < 0)) {
            done = read(ends[0], buffer, size);
            CALL(done, "  sum %x, read %ld", checksum(0, buffer, done > 0 ? done : 0), size);
            waiting -= done > 0 ? done : 0;
        } else if (side == 1 && waiting + size <= SURE_ROOM) {
            if (size == 4096 && one_in(4))
                CALL(write(ends[1], BAD_POINTER, size), "  write from nowhere");
            done = CALL(write(ends[1], some_bytes(), size), "  write %ld", size);
            waiting += done > 0 ? done : 0;
        }
    }
    close(ends[0]);
    close(ends[1]);
}

static void fill_a_pipe(void)
{
    int ends[2];
    long size = ONE_OF(64, 512, 4096), total = 0, done;
    const char *bytes = some_bytes();
    uint32_t sum = 0;

    MUST(pipe2(ends, O_NONBLOCK));
    while (total < LARGEST_TRANSFER - size && (done = write(ends[1], bytes + total, size)) > 0)
        total += done;
    CALL(done, "a pipe takes %ld in writes of %ld, then", total, size);
    note_pipe(ends);
    while ((done = read(ends[0], buffer, 1000)) > 0)
        sum = checksum(sum, buffer, done);
    CALL(done, "  sum %x, then read", sum);
    close(ends[0]);
    close(ends[1]);
}

/* A thread or a child that runs beside its starter. It neither chooses nor notes. */
struct worker {
    void *(*run)(void *worker);
    int fd, number;
    const char *bytes;
    size_t size, piece;
    pthread_t thread;
    pid_t child;
};

static void start_worker(struct worker *worker, bool as_thread)
{
    if (as_thread) {
        MUST((errno = pthread_create(&worker->thread, NULL, worker->run, worker)) ? -1 : 0);
    } else if ((worker->child = MUST(fork())) == 0) {
        worker->run(worker);
        _exit(0);
    }
}

static void await_worker(const struct worker *worker)
{
    int status = 0;

    if (worker->child)
        MUST(waitpid(worker->child, &status, 0));
    else
        pthread_join(worker->thread, NULL);
    note("  a %s ends with %#x", worker->child ? "child" : "thread", status);
}

/* A child leaves it to its exit to close the pipe. */
static void *send_bytes(void *argument)
{
    const struct worker *worker = argument;

    for (size_t sent = 0; sent < worker->size;) {
        size_t left = worker->size - sent;
        sent += MUST(write(worker->fd, worker->bytes + sent, left < worker->piece ? left : worker->piece));
    }
    if (getpid() != syscall(SYS_gettid))
        close(worker->fd);
    return NULL;
}

static void stream(void)
{
    struct worker writer = { .run = send_bytes, .bytes = some_bytes() };
    size_t piece = ONE_OF(100, 4096, 65536, LARGEST_TRANSFER);
    bool polls = one_in(3);
    long total = 0, done;
    uint32_t sum = 0;
    int ends[2];

    writer.piece = ONE_OF(1, 100, 4096, 10240, LARGEST_TRANSFER);
    writer.size = writer.piece < 4096 || piece < 4096 ? 300 * ONE_OF(0, 1, 3) : LARGEST_TRANSFER;
    MUST(pipe(ends));
    writer.fd = ends[1];
    start_worker(&writer, one_in(2));
    if (writer.child)
        close(ends[1]);
    do {
        if (polls)
            MUST(poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, -1));
        done = MUST(read(ends[0], buffer, piece));
        sum = checksum(sum, buffer, done);
        total += done;
    } while (done);
    note("stream of %zu by %zu and %zu: %ld, sum %x", writer.size, writer.piece, piece, total, sum);
    await_worker(&writer);
    close(ends[0]);
}

static void *write_records(void *argument)
{
    const struct worker *worker = argument;

    for (int i = 0; i < RECORDS; i++)
        MUST(write(worker->fd, (int[]){ worker->number, i }, 2 * sizeof(int)));
    return NULL;
}

/* No record of two writers is lost, torn or out of its writer's order. */
static void write_at_once(void)
{
    struct worker writers[2];
    int ends[2], next[2] = { 0 }, record[2], wrong = 0, flags = ONE_OF(-1, 0, O_APPEND);
    char path[NAME_SIZE];

    snprintf(path, sizeof(path), "%s/records", shared->top);
    if (flags < 0) {
        MUST(pipe(ends));
    } else {
        ends[1] = MUST(open(path, O_WRONLY | O_CREAT | O_EXCL | flags, 0600));
        MUST(fchmod(ends[1], 0600));
        ends[0] = MUST(open(path, O_RDONLY));
        MUST(unlink(path));
    }
    bool as_threads = one_in(2);
    for (int i = 0; i < 2; i++) {
        writers[i] = (struct worker){ .run = write_records, .fd = ends[1], .number = i };
        start_worker(&writers[i], as_threads);
    }
    await_worker(&writers[0]);
    await_worker(&writers[1]);
    close(ends[1]);
    while (read(ends[0], record, sizeof(record)) == sizeof(record))
        wrong += record[1] != next[record[0] & 1]++;
    note("two writers with flags %d: %d and %d records, %d wrong", flags, next[0], next[1], wrong);
    close(ends[0]);
}

static void *read_records(void *argument)
{
    const struct worker *worker = argument;
    uint8_t byte;

    while (MUST(read(worker->fd, &byte, 1)))
        shared->total += byte + 1000;
    return NULL;
}

/* Two readers of one description get each byte once between them. */
static void read_at_once(void)
{
    struct worker reader = { .run = read_records };
    char path[NAME_SIZE];
    int ends[2];

    snprintf(path, sizeof(path), "%s/kept/a", shared->top);
    if (one_in(2)) {
        ends[0] = MUST(open(path, O_RDONLY));
    } else {
        MUST(pipe(ends));
        MUST(write(ends[1], some_bytes(), 2 * RECORDS));
        close(ends[1]);
    }
    shared->total = 0;
    reader.fd = ends[0];
    start_worker(&reader, one_in(2));
    read_records(&reader);
    await_worker(&reader);
    note("two readers: %d", shared->total);
    close(ends[0]);
}

const struct step pipe_steps[] = {
    { use_both_ends, 6 }, { fill_a_pipe, 1 }, { stream, 5 }, { write_at_once, 2 }, { read_at_once, 2 }, { 0 },
};

/* Linux's asynchronous I/O. */
#include <linux/aio_abi.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/syscalls/support/files.h"
#include "tests/syscalls/support/signals.h"
#include "tests/syscalls/support/streams.h"

static aio_context_t new_context(void)
{
    aio_context_t context = 0;

    REQUIRE(syscall(SYS_io_setup, 8, &context) == 0);
    return context;
}

static long submit(aio_context_t context, struct iocb *request)
{
    return syscall(SYS_io_submit, context, 1, &request);
}

static int64_t result_of(aio_context_t context, const struct iocb *request)
{
    struct io_event event;

    assert_int_equal(syscall(SYS_io_getevents, context, 1, 1, &event, NULL), 1);
    assert_true(event.obj == (uintptr_t)request && event.data == request->aio_data);
    return event.res;
}

static int64_t run(aio_context_t context, struct iocb request)
{
    assert_int_equal(submit(context, &request), 1);
    return result_of(context, &request);
}

static void requests_move_bytes_at_their_offsets(void **state)
{
    aio_context_t context = new_context();
    int file = open_with_text("file", "......");
    char got[8] = "";
    struct iovec parts[] = { { got, 1 }, { got + 1, 6 } };

    assert_int_equal(run(context, (struct iocb){ .aio_data = 7,
                                                 .aio_lio_opcode = IOCB_CMD_PWRITE,
                                                 .aio_fildes = file,
                                                 .aio_buf = (uintptr_t) "ab",
                                                 .aio_nbytes = 2,
                                                 .aio_offset = 3 }),
                     2);
    assert_int_equal(run(context, (struct iocb){ .aio_lio_opcode = IOCB_CMD_FSYNC, .aio_fildes = file }), 0);
    assert_int_equal(run(context, (struct iocb){ .aio_lio_opcode = IOCB_CMD_PREADV,
                                                 .aio_fildes = file,
                                                 .aio_buf = (uintptr_t)parts,
                                                 .aio_nbytes = 2,
                                                 .aio_offset = 2 }),
                     4);
    assert_string_equal(got, ".ab.");
    assert_int_equal(lseek(file, 0, SEEK_CUR), 0);
}

static void poll_stays_pending_and_then_signals_its_counter(void **state)
{
    aio_context_t context = new_context();
    int ends[2], counter = (int)OK(eventfd(0, 0));
    struct io_event event;
    eventfd_t count;

    OK(pipe(ends));
    struct iocb request = { .aio_lio_opcode = IOCB_CMD_POLL,
                            .aio_fildes = ends[0],
                            .aio_buf = POLLIN,
                            .aio_flags = IOCB_FLAG_RESFD,
                            .aio_resfd = counter };
    OK(submit(context, &request));
    assert_int_equal(syscall(SYS_io_getevents, context, 1, 1, &event, &(struct timespec){ 0, 1000000 }), 0);
    write_text(ends[1], "x");
    OK(eventfd_read(counter, &count));
    assert_true(result_of(context, &request) & POLLIN);

    expect_read(ends[0], "x");
    OK(submit(context, &request));
    FAILS(EINPROGRESS, syscall(SYS_io_cancel, context, &request, &event));
    assert_int_equal(result_of(context, &request), 0);
    FAILS(EINVAL, syscall(SYS_io_cancel, context, &request, &event));
}

static void bad_requests_and_contexts_are_refused(void **state)
{
    aio_context_t context = new_context();

    FAILS(EINVAL, syscall(SYS_io_setup, 8, &context));
    FAILS(EINVAL, syscall(SYS_io_setup, 0, &(aio_context_t){ 0 }));
    FAILS(EBADF, submit(context, &(struct iocb){ .aio_fildes = -1 }));
    FAILS(EINVAL, submit(context, &(struct iocb){ .aio_fildes = open_with_text("file", ""), .aio_lio_opcode = 99 }));
    FAILS(EFAULT, submit(context, NULL));
    FAILS(EINVAL, syscall(SYS_io_getevents, context, 2, 1, NULL, NULL));
    OK(syscall(SYS_io_destroy, context));
    FAILS(EINVAL, syscall(SYS_io_destroy, context));
}

static void masked_wait_is_interrupted(void *unused)
{
    sigset_t none = set_of(0, 0);
    const uintptr_t mask[] = { (uintptr_t)&none, 8 };
    struct io_event event;

    handle(SIGUSR1, do_nothing, 0);
    block(SIGUSR1, 0);
    raise(SIGUSR1);
    REQUIRE_ERROR(EINTR, syscall(SYS_io_pgetevents, new_context(), 1, 1, &event, NULL, mask));
    REQUIRE(is_blocked(SIGUSR1) && !is_pending(SIGUSR1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(requests_move_bytes_at_their_offsets),
        TEST(poll_stays_pending_and_then_signals_its_counter),
        TEST(bad_requests_and_contexts_are_refused),
        CHILD_TEST(masked_wait_is_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

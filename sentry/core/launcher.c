#include "sentry/core/launcher.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/host.h"
#include "sentry/core/config.h"
#include "sentry/core/kernel.h"

#define PIDFD_OF_THREAD O_EXCL /* PIDFD_THREAD, of Linux 6.9 */

/* `fd` goes with the request unless it is negative. */
static int ask_launcher(struct kernel *kernel, const uint32_t *request, size_t size, int fd)
{
    int channel = kernel->config->request_fd;
    struct channel_fds fds = { 0 };
    uint32_t error = 0;

    if (channel_send(channel, request, size, &fd, fd >= 0, 0) < 0 ||
        channel_receive(channel, &error, sizeof(error), &fds, 0) != sizeof(error) || error || fds.count != 1) {
        channel_fds_close(&fds);
        return error ? -(int)error : -EIO;
    }
    return fds.fds[0];
}

int host_open_guest_file(struct kernel *kernel, int host_tid, enum guest_proc_file file)
{
    const uint32_t request[] = { SERVICE_GUEST_FILE, host_tid, file };
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, host_tid, PIDFD_OF_THREAD);

    if (pidfd < 0)
        pidfd = (int)syscall(SYS_pidfd_open, host_tid, 0);
    return ask_launcher(kernel, request, sizeof(request), pidfd);
}

int host_open_fact(struct kernel *kernel, enum host_fact fact)
{
    const uint32_t request[] = { SERVICE_HOST_FACT, fact };

    return ask_launcher(kernel, request, sizeof(request), -1);
}

int host_reopen_read_only(struct kernel *kernel, int memfd)
{
    const uint32_t request[] = { SERVICE_READ_ONLY };

    return ask_launcher(kernel, request, sizeof(request), memfd);
}

void launcher_notify(struct kernel *kernel, const struct wire_writer *notice)
{
    INVARIANT(!notice->failed);
    /* A launcher that has gone is noticed where its messages are read. */
    if (channel_send(kernel->config->control_fd, notice->data, notice->size, NULL, 0, 0) < 0)
        return;
}

int launcher_ask_for_view(struct kernel *kernel, enum view_occasion occasion, uint32_t command, int open_files,
                          struct view_answer *answer, struct channel_fds *fds)
{
    const uint32_t request[] = { SERVICE_VIEW, occasion, command };
    int channel = kernel->config->request_fd;

    if (channel_send(channel, request, sizeof(request), &open_files, 1, 0) < 0)
        return 0;
    long size = channel_receive(channel, answer, sizeof(*answer), fds, 0);
    return size == -ECONNRESET ? 0 : (int)MIN(size, 0);
}

#include "sentry/fs/stream/stream.h"

#include <unistd.h>

#include "sentry/fs/stream/host_stream.h"
#include "sentry/tty/relay.h"
#include "sentry/tty/tty.h"

/* The streams that are the terminal share one description, `*slave`, which the first of them opens. */
static int install_terminal(struct kernel *kernel, struct fd_table *table, int fd, int socket, struct tty **terminal,
                            struct file **slave)
{
    int result = *slave ? close(socket) : relay_open(kernel, socket, terminal, slave);
    return result < 0 ? result : fd_table_replace(table, fd, *slave, false);
}

static int install_stream(struct kernel *kernel, struct fd_table *table, int fd, int host_fd)
{
    AUTO_FILE struct file *file = NULL;

    int result = host_stream_open(kernel, host_fd, fd == STDIN_FILENO, fd ? fd_table_peek(table, fd - 1) : NULL, &file);
    return result < 0 ? result : fd_table_replace(table, fd, file, false);
}

int streams_install(struct kernel *kernel, struct fd_table *table, const int host_fds[3], unsigned terminal_mask,
                    struct tty **terminal)
{
    AUTO_FILE struct file *slave = NULL;
    int result = 0;

    *terminal = NULL;
    for (int fd = 0; fd < 3; fd++) {
        if (host_fds[fd] < 0)
            continue;
        if (result < 0)
            close(host_fds[fd]);
        else if (terminal_mask & (1U << fd))
            result = install_terminal(kernel, table, fd, host_fds[fd], terminal, &slave);
        else
            result = install_stream(kernel, table, fd, host_fds[fd]);
    }
    if (result < 0)
        tty_put(TAKE(*terminal));
    return result;
}

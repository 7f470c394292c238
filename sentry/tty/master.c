/* The end of a terminal that plays the keyboard and the screen: what opening /dev/ptmx gives. */
#include "base/memory.h"
#include "sentry/task/task.h"
#include "sentry/tty/devices.h"
#include "sentry/tty/state.h"
#include "sentry/vfs/fd_table.h"

static long master_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct tty *tty = tty_of(file);
    uint8_t status = tty->packet_status;

    if (guest_io_left(to) == 0)
        return 0;
    if (!status && !tty->output.size)
        return tty->slave_has_closed ? -EIO : -EAGAIN;
    long header = tty->in_packet_mode ? guest_io_put(to, &status, sizeof(status)) : 0;
    tty->packet_status = 0;
    if (header < 0 || status || guest_io_left(to) == 0)
        return header;

    long count = ring_peek(&tty->output, to, guest_io_left(to));
    if (count < 0)
        return count;
    output_consume(tty, count);
    return header + count;
}

static long master_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    struct tty *tty = tty_of(file);
    size_t room = TTY_QUEUE_BYTES - MIN(tty->keys.size, TTY_QUEUE_BYTES);

    if (room == 0)
        return -EAGAIN;
    long count = ring_fill(&tty->keys, from, MIN(room, guest_io_left(from)));
    input_process_keys(tty);
    return count;
}

static unsigned master_ready(struct task *task, struct file *file)
{
    const struct tty *tty = tty_of(file);

    return (tty->output.size ? POLL_READABLE : 0) | (tty->packet_status ? POLL_READABLE | POLLPRI : 0) |
           (tty->keys.size < TTY_QUEUE_BYTES ? POLL_WRITABLE : 0) | (tty->slave_has_closed ? POLLHUP : 0);
}

static int copy_switch_from_guest(struct task *task, bool *is_on, uint64_t from)
{
    int value;

    int result = copy_from_guest(task, &value, GUEST_ADDR(from), sizeof(value));
    if (result == 0)
        *is_on = value != 0;
    return result;
}

static long open_peer(struct task *task, struct tty *tty, int flags)
{
    AUTO_FILE struct file *file = NULL;

    int result = slave_open_by_name(task, tty, flags & (O_ACCMODE | O_NOCTTY | O_NONBLOCK | O_APPEND), &file);
    return result < 0 ? result : fd_install(task, file, flags & O_CLOEXEC);
}

static long master_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    struct tty *tty = tty_of(file);

    switch (request) {
    case TIOCGPTN:
        return copy_int_to_guest(task, GUEST_ADDR(argument), tty->index);
    case TIOCGPTPEER:
        return open_peer(task, tty, (int)argument);
    case TIOCSPTLCK:
        return copy_switch_from_guest(task, &tty->is_locked, argument);
    case TIOCGPTLCK:
        return copy_int_to_guest(task, GUEST_ADDR(argument), tty->is_locked);
    case TIOCPKT:
        tty->packet_status = 0;
        return copy_switch_from_guest(task, &tty->in_packet_mode, argument);
    case TIOCGPKT:
        return copy_int_to_guest(task, GUEST_ADDR(argument), tty->in_packet_mode);
    case TIOCSIG:
        if (argument != SIGINT && argument != SIGQUIT && argument != SIGTSTP)
            return -EINVAL;
        job_control_signal(tty, (int)argument);
        return 0;
    default:
        return tty_ioctl(task, tty, true, request, argument);
    }
}

static void master_destroy(struct file *file)
{
    tty_hang_up(tty_of(file));
    tty_put(tty_of(file));
}

static const struct file_ops master_ops = {
    .read = master_read,
    .write = master_write,
    .ready = master_ready,
    .ioctl = master_ioctl,
    .destroy = master_destroy,
};

int tty_open_master(struct task *task, struct inode *node, int flags, struct file **result)
{
    AUTO_FREE struct tty_end *master = NEW(struct tty_end);

    int outcome = master ? tty_new(task->kernel, task->cred->uid.fs, &master->tty) : -ENOMEM;
    if (outcome < 0)
        return outcome;
    master->tty->is_locked = true;
    file_init(&master->file, &master_ops, node, flags);
    master->file.queue = &master->tty->master_queue;
    *result = &TAKE(master)->file;
    return 0;
}

/* The end of a terminal that programs read and write: /dev/pts/N and /dev/tty. */
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "sentry/limits/limits.h"
#include "sentry/task/task.h"
#include "sentry/tty/devices.h"
#include "sentry/tty/relay.h"
#include "sentry/tty/state.h"

#define VTIME_UNIT (100 * NS_PER_MS)

static int await_input(struct task *task, struct file *file, int64_t deadline)
{
    struct tty *tty = tty_of(file);

    while (!input_is_available(tty)) {
        if (tty->is_hung_up)
            return -EIO;
        if (tty->relay)
            relay_want_input(tty->relay, true);
        if (deadline != 0 && file_is_nonblocking(file))
            return -EAGAIN;
        int result = task_wait(task, &tty->slave_queue, POLLIN, deadline);
        if (result < 0)
            return result;
    }
    return 0;
}

/* With VMIN, VTIME is the longest pause between bytes. Without it, VTIME is how long to wait for the first. */
static long slave_read(struct task *task, struct file *file, struct guest_io *to, int64_t offset)
{
    struct tty *tty = tty_of(file);
    long minimum = tty->mode.local & ICANON ? 1 : tty->mode.keys[VMIN];
    int64_t pause = tty->mode.keys[VTIME] * VTIME_UNIT, deadline = NO_DEADLINE;
    long total = 0;

    if (tty->is_hung_up || guest_io_left(to) == 0)
        return 0;
    long result = job_control_check(task, tty, SIGTTIN);
    if (minimum == 0)
        deadline = pause ? deadline_after(pause) : 0;
    while (result >= 0 && (result = await_input(task, file, deadline)) == 0) {
        result = input_take(tty, to);
        total += MAX(result, 0);
        if (result <= 0 || total >= minimum || guest_io_left(to) == 0)
            break;
        deadline = pause ? deadline_after(pause) : NO_DEADLINE;
    }
    return total || result == -ETIMEDOUT ? total : result;
}

static long write_some(struct tty *tty, struct guest_io *from)
{
    uint8_t bytes[TERMINAL_PAYLOAD_MAX];

    if (tty->is_hung_up)
        return -EIO;
    size_t size = MIN(sizeof(bytes), output_room(tty));
    if (size == 0)
        return -EAGAIN;
    long count = guest_io_get(from, bytes, size);
    if (count <= 0)
        return count;
    if (output_add(tty, bytes, tty->relay ? limits_charge_output(tty->kernel, count) : (size_t)count) < 0)
        return -ENOMEM;
    tty_wake_far_side(tty, POLL_READABLE);
    return count;
}

static long slave_write(struct task *task, struct file *file, struct guest_io *from, int64_t offset)
{
    struct tty *tty = tty_of(file);
    long total = 0;

    long result = tty->mode.local & TOSTOP ? job_control_check(task, tty, SIGTTOU) : 0;
    while (result >= 0 && guest_io_left(from)) {
        result = write_some(tty, from);
        total += MAX(result, 0);
        if (result == -EAGAIN && !file_is_nonblocking(file))
            result = task_wait(task, &tty->slave_queue, POLLOUT, NO_DEADLINE);
    }
    return total ? total : result;
}

static unsigned slave_ready(struct task *task, struct file *file)
{
    struct tty *tty = tty_of(file);
    bool lacks_minimum =
        !(tty->mode.local & ICANON) && !tty->mode.keys[VTIME] && tty->input.size < tty->mode.keys[VMIN];
    bool is_readable = input_is_available(tty) && !lacks_minimum;

    if (tty->is_hung_up)
        return POLL_READABLE | POLL_WRITABLE | POLLERR | POLLHUP;
    if (!is_readable && tty->relay)
        relay_want_input(tty->relay, false);
    return (is_readable ? POLL_READABLE : 0) | (output_room(tty) ? POLL_WRITABLE : 0);
}

static long slave_ioctl(struct task *task, struct file *file, unsigned request, uint64_t argument)
{
    if (tty_of(file)->is_hung_up)
        return request == TIOCSPGRP ? -ENOTTY : -EIO;
    return tty_ioctl(task, tty_of(file), false, request, argument);
}

static void slave_destroy(struct file *file)
{
    struct tty *tty = tty_of(file);

    if (--tty->slave_count == 0) {
        tty->slave_has_closed = true;
        wait_queue_wake(&tty->master_queue, WAIT_ANY);
    }
    tty_put(tty);
}

static const struct file_ops slave_ops = {
    .read_waiting = slave_read,
    .write_waiting = slave_write,
    .ready = slave_ready,
    .ioctl = slave_ioctl,
    .destroy = slave_destroy,
};

static int open_as(struct task *task, struct tty *tty, struct inode *node, int flags, struct file **result)
{
    if (tty->is_locked)
        return -EIO;
    if (task && tty->is_exclusive && !task_has_capability(task, CAP_SYS_ADMIN))
        return -EBUSY;
    struct tty_end *slave = NEW(struct tty_end);
    if (!slave)
        return -ENOMEM;

    file_init(&slave->file, &slave_ops, node, flags);
    slave->file.queue = &tty->slave_queue;
    slave->tty = tty_get(tty);
    tty->slave_count++;
    tty->slave_has_closed = false;
    if (task && !(flags & O_NOCTTY) && file_is_readable(&slave->file))
        job_control_offer(task, tty);
    *result = &slave->file;
    return 0;
}

int tty_open_slave(struct task *task, struct inode *node, int flags, struct file **result)
{
    struct tty *tty = tty_find(task->kernel, minor(node->attributes.rdev));
    return tty && tty->node == node ? open_as(task, tty, node, flags, result) : -EIO;
}

int tty_open_controlling(struct task *task, struct inode *node, int flags, struct file **result)
{
    struct tty *tty = controlling_tty(task->process);
    return tty ? open_as(task, tty, node, flags | O_NOCTTY, result) : -ENXIO;
}

int slave_open_by_name(struct task *task, struct tty *tty, int flags, struct file **result)
{
    AUTO_PATH struct path path = { 0 };
    char name[sizeof("/dev/pts/-2147483648")];

    int outcome = open_as(task, tty, tty->node, flags, result);
    snprintf(name, sizeof(name), "/dev/pts/%d", tty->index);
    if (outcome == 0 && path_resolve_as_kernel(tty->kernel, name, 0, &path) == 0 && path_inode(&path) == tty->node)
        (*result)->path = path_get(&path);
    return outcome;
}

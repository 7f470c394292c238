/* The requests that both ends of a terminal take: modes, sizes, queues and flow control. */
#include <string.h>

#include "sentry/task/task.h"
#include "sentry/tty/state.h"

_Static_assert(sizeof(struct terminal_mode) == sizeof(struct termios), "a mode is copied as the kernel's termios");

/* System V's struct termio. */
struct short_mode {
    uint16_t input, output, control, local;
    uint8_t discipline;
    uint8_t keys[8];
    uint8_t padding;
};

static unsigned speed_of(uint32_t control)
{
    static const unsigned speeds[] = { 0,       50,      75,      110,     134,     150,     200,     300,
                                       600,     1200,    1800,    2400,    4800,    9600,    19200,   38400,
                                       38400,   57600,   115200,  230400,  460800,  500000,  576000,  921600,
                                       1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000 };
    return speeds[(control & 0xf) + (control & CBAUDEX ? 16 : 0)];
}

static long get_mode(struct task *task, const struct tty *tty, guest_addr to, size_t size)
{
    struct termios2 mode = { .c_ispeed = speed_of(tty->mode.control), .c_ospeed = speed_of(tty->mode.control) };

    memcpy(&mode, &tty->mode, sizeof(tty->mode));
    return copy_to_guest(task, to, &mode, size);
}

static long get_short_mode(struct task *task, const struct tty *tty, guest_addr to)
{
    const struct terminal_mode *mode = &tty->mode;
    struct short_mode old = { mode->input, mode->output, mode->control, mode->local, mode->discipline, { 0 }, 0 };

    memcpy(old.keys, mode->keys, sizeof(old.keys));
    return copy_to_guest(task, to, &old, sizeof(old));
}

static int copy_short_mode_from_guest(struct task *task, struct terminal_mode *mode, guest_addr from)
{
    const uint32_t kept = ~(uint32_t)UINT16_MAX;
    struct short_mode old;

    if (copy_from_guest(task, &old, from, offsetof(struct short_mode, padding)) < 0)
        return -EFAULT;
    mode->input = (mode->input & kept) | old.input;
    mode->output = (mode->output & kept) | old.output;
    mode->control = (mode->control & kept) | old.control;
    mode->local = (mode->local & kept) | old.local;
    mode->discipline = old.discipline;
    memcpy(mode->keys, old.keys, sizeof(old.keys));
    return 0;
}

/* A pseudo-terminal has no output to drain, and no use for the speeds that follow a termios2's other fields. */
static long set_mode(struct task *task, struct tty *tty, unsigned request, guest_addr from)
{
    bool is_short = request == TCSETA || request == TCSETAW || request == TCSETAF;
    struct terminal_mode mode = tty->mode;

    int result = job_control_check(task, tty, SIGTTOU);
    if (result == 0)
        result =
            is_short ? copy_short_mode_from_guest(task, &mode, from) : copy_from_guest(task, &mode, from, sizeof(mode));
    if (result < 0)
        return result;
    if (request == TCSETSF || request == TCSETSF2 || request == TCSETAF)
        input_flush(tty);
    tty_set_mode(tty, &mode);
    return 0;
}

static long set_soft_carrier(struct task *task, struct tty *tty, guest_addr from)
{
    int is_on;

    if (copy_from_guest(task, &is_on, from, sizeof(is_on)) < 0)
        return -EFAULT;
    tty->mode.control = (tty->mode.control & ~CLOCAL) | (is_on ? CLOCAL : 0);
    return 0;
}

static long set_size(struct task *task, struct tty *tty, guest_addr from)
{
    struct terminal_size size;

    if (copy_from_guest(task, &size, from, sizeof(size)) < 0)
        return -EFAULT;
    tty_resize(tty, size);
    return 0;
}

static long flush(struct tty *tty, bool is_master, uint64_t which)
{
    if (which > TCIOFLUSH)
        return -EINVAL;
    if (which != TCOFLUSH && is_master)
        output_consume(tty, tty->output.size);
    else if (which != TCOFLUSH)
        input_flush(tty);
    if (which != TCIFLUSH && is_master)
        ring_drop(&tty->keys, tty->keys.size);
    else if (which != TCIFLUSH)
        output_flush(tty);
    return 0;
}

static long control_flow(struct tty *tty, uint64_t action)
{
    if (action > TCION)
        return -EINVAL;
    if (action == TCOOFF || (action == TCOON && tty->is_stopped_by_program)) {
        tty->is_stopped_by_program = action == TCOOFF;
        output_set_stopped(tty, action == TCOOFF);
    } else if (action != TCOON) {
        const uint8_t *key = &tty->mode.keys[action == TCIOFF ? VSTOP : VSTART];
        output_echo(tty, (const char *)key, *key != 0);
        tty_wake_far_side(tty, POLL_READABLE);
    }
    return 0;
}

static long control_line(struct task *task, struct tty *tty, bool is_master, unsigned request, uint64_t argument)
{
    int result = is_master ? 0 : job_control_check(task, tty, SIGTTOU);
    if (result < 0)
        return result;
    if (request == TCFLSH)
        return flush(tty, is_master, argument);
    /* As in Linux, a break has no effect on a pseudo-terminal. */
    return request == TCXONC ? control_flow(tty, argument) : 0;
}

/* The key goes to the guest's terminal only, never to the user's. */
static long inject_key(struct task *task, struct tty *tty, guest_addr from)
{
    uint8_t key;

    if (!task_has_capability(task, CAP_SYS_ADMIN))
        return -EIO;
    if (copy_from_guest(task, &key, from, sizeof(key)) < 0)
        return -EFAULT;
    if (tty->keys.size >= TTY_QUEUE_BYTES || ring_append(&tty->keys, &key, sizeof(key)) < 0)
        return -ENOMEM;
    input_process_keys(tty);
    return 0;
}

static long set_discipline(struct task *task, guest_addr from)
{
    int discipline;

    if (copy_from_guest(task, &discipline, from, sizeof(discipline)) < 0)
        return -EFAULT;
    return discipline == 0 ? 0 : -EINVAL;
}

long tty_ioctl(struct task *task, struct tty *tty, bool is_master, unsigned request, uint64_t argument)
{
    guest_addr address = GUEST_ADDR(argument);

    switch (request) {
    case TCGETS:
        return get_mode(task, tty, address, sizeof(struct termios));
    case TCGETS2:
        return get_mode(task, tty, address, sizeof(struct termios2));
    case TCGETA:
        return get_short_mode(task, tty, address);
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
    case TCSETA:
    case TCSETAW:
    case TCSETAF:
        return set_mode(task, tty, request, address);
    case TIOCGLCKTRMIOS:
        return zero_guest(task, address, sizeof(struct termios));
    case TIOCSLCKTRMIOS:
        return -EPERM;
    case TIOCGSOFTCAR:
        return copy_int_to_guest(task, address, (tty->mode.control & CLOCAL) != 0);
    case TIOCSSOFTCAR:
        return set_soft_carrier(task, tty, address);
    case TIOCGWINSZ:
        return copy_to_guest(task, address, &tty->size, sizeof(tty->size));
    case TIOCSWINSZ:
        return set_size(task, tty, address);
    case TCFLSH:
    case TCXONC:
    case TCSBRK:
    case TCSBRKP:
    case TIOCSBRK:
    case TIOCCBRK:
        return control_line(task, tty, is_master, request, argument);
    case FIONREAD:
        return copy_int_to_guest(task, address, (int)(is_master ? tty->output.size : input_readable_bytes(tty)));
    case TIOCOUTQ:
    case TIOCGETD:
        return copy_int_to_guest(task, address, 0);
    case TIOCSETD:
        return set_discipline(task, address);
    case TIOCSTI:
        return inject_key(task, tty, address);
    case TIOCEXCL:
    case TIOCNXCL:
        tty->is_exclusive = request == TIOCEXCL;
        return 0;
    case TIOCGEXCL:
        return copy_int_to_guest(task, address, tty->is_exclusive);
    case TIOCGDEV:
        return copy_int_to_guest(task, address, (int)tty->node->attributes.rdev);
    default:
        return job_control_ioctl(task, tty, is_master, request, argument);
    }
}

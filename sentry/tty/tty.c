/* A terminal's life, and the changes that concern both of its sides. */
#include <string.h>

#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/signal/signal.h"
#include "sentry/task/session.h"
#include "sentry/task/table.h"
#include "sentry/tty/relay.h"
#include "sentry/tty/state.h"

#define CONTROL(letter) ((letter)&0x1f)

static const struct terminal_mode default_mode = {
    .input = ICRNL | IXON,
    .output = OPOST | ONLCR,
    .control = B38400 | CS8 | CREAD,
    .local = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
    .keys = { [VINTR] = CONTROL('C'),
              [VQUIT] = CONTROL('\\'),
              [VERASE] = 0x7f,
              [VKILL] = CONTROL('U'),
              [VEOF] = CONTROL('D'),
              [VMIN] = 1,
              [VSTART] = CONTROL('Q'),
              [VSTOP] = CONTROL('S'),
              [VSUSP] = CONTROL('Z'),
              [VREPRINT] = CONTROL('R'),
              [VDISCARD] = CONTROL('O'),
              [VWERASE] = CONTROL('W'),
              [VLNEXT] = CONTROL('V') },
};

int ttys_init(struct kernel *kernel, struct error *error)
{
    kernel->ttys = NEW(struct ttys);
    if (kernel->ttys)
        kernel->ttys->root = devpts_new(kernel);
    return kernel->ttys && kernel->ttys->root ? 0 : error_set(error, "out of memory");
}

void ttys_destroy(struct kernel *kernel)
{
    struct ttys *ttys = kernel->ttys;

    for (int index = 0; ttys->table && index < TTY_COUNT_MAX; index++)
        if (ttys->table[index] && ttys->table[index]->relay)
            relay_close(ttys->table[index]->relay);
    inode_put(ttys->root);
    mem_free(ttys->table);
    mem_free(TAKE(kernel->ttys));
}

int tty_new(struct kernel *kernel, uint32_t uid, struct tty **result)
{
    struct ttys *ttys = kernel->ttys;
    int index = 0;

    if (!ttys->table)
        ttys->table = mem_alloc_array(TTY_COUNT_MAX, sizeof(struct tty *));
    AUTO_FREE struct tty *tty = NEW(struct tty);
    if (!tty || !ttys->table)
        return -ENOMEM;
    while (index < TTY_COUNT_MAX && ttys->table[index])
        index++;
    if (index == TTY_COUNT_MAX)
        return -ENOSPC;
    tty->node = devpts_new_node(ttys->root, index, uid);
    if (!tty->node)
        return -ENOMEM;

    tty->kernel = kernel;
    tty->references = 1;
    tty->index = index;
    tty->mode = default_mode;
    inode_forget_names(ttys->root);
    *result = ttys->table[index] = TAKE(tty);
    return 0;
}

struct tty *tty_find(const struct kernel *kernel, unsigned long index)
{
    struct tty *tty = kernel->ttys->table && index < TTY_COUNT_MAX ? kernel->ttys->table[index] : NULL;
    return tty && !tty->is_hung_up ? tty : NULL;
}

struct tty *tty_get(struct tty *tty)
{
    tty->references++;
    return tty;
}

void tty_put(struct tty *tty)
{
    if (!tty || --tty->references > 0)
        return;
    if (tty->kernel->ttys)
        tty->kernel->ttys->table[tty->index] = NULL;
    inode_put(tty->node);
    ring_free(&tty->keys);
    ring_free(&tty->output);
    mem_free(tty);
}

void tty_wake_far_side(struct tty *tty, uint32_t events)
{
    if (tty->relay)
        relay_pump(tty->relay);
    else
        wait_queue_wake(&tty->master_queue, events);
}

void tty_report_status(struct tty *tty, uint8_t set, uint8_t clear)
{
    if (!tty->in_packet_mode)
        return;
    tty->packet_status = (tty->packet_status & ~clear) | set;
    tty_wake_far_side(tty, POLL_READABLE | POLLPRI);
}

static bool has_usual_flow_control(const struct terminal_mode *mode)
{
    return (mode->input & IXON) && mode->keys[VSTOP] == CONTROL('S') && mode->keys[VSTART] == CONTROL('Q');
}

void tty_set_mode(struct tty *tty, const struct terminal_mode *mode)
{
    struct terminal_mode old = tty->mode;
    bool was_canonical = tty_is_canonical(tty), has_flow_control = has_usual_flow_control(mode);

    tty->mode = *mode;
    tty->mode.control = (mode->control & ~(CSIZE | PARENB)) | CS8 | CREAD;
    if (tty->relay && memcmp(&old, &tty->mode, sizeof(old)) != 0)
        relay_take(tty->relay);
    if (was_canonical != tty_is_canonical(tty))
        input_switch_mode(tty);
    if ((old.input & IXON) && !(mode->input & IXON))
        output_set_stopped(tty, false);
    if (has_usual_flow_control(&old) != has_flow_control)
        tty_report_status(tty, has_flow_control ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP, TIOCPKT_DOSTOP | TIOCPKT_NOSTOP);
    if ((old.local | mode->local) & EXTPROC)
        tty_report_status(tty, TIOCPKT_IOCTL, 0);
    input_process_keys(tty);
    wait_queue_wake(&tty->slave_queue, POLL_READABLE);
}

void tty_resize(struct tty *tty, struct terminal_size size)
{
    if (memcmp(&tty->size, &size, sizeof(size)) == 0)
        return;
    tty->size = size;
    job_control_signal(tty, SIGWINCH);
}

void tty_hang_up(struct tty *tty)
{
    if (tty->is_hung_up)
        return;
    tty->is_hung_up = true;
    tty->node->attributes.nlink = 0;
    inode_forget_names(tty->kernel->ttys->root);

    /* The foreground group's turn comes when the leader exits. */
    struct process *leader = tty->session ? process_find(tty->kernel, tty->session->id) : NULL;
    if (leader) {
        signal_raise_process(leader, SIGHUP);
        signal_raise_process(leader, SIGCONT);
    }
    wait_queue_wake(&tty->slave_queue, WAIT_ANY);
}

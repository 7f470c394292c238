/* The output half of the line discipline: translation, the cursor's column, and flow control. */
#include <string.h>

#include "sentry/tty/state.h"

#define TAB_WIDTH 8

size_t output_room(const struct tty *tty)
{
    return tty->is_stopped ? 0 : TTY_QUEUE_BYTES - MIN(tty->output.size, TTY_QUEUE_BYTES);
}

static size_t translate_newline(struct tty *tty, uint8_t *to)
{
    size_t size = 0;

    if (tty->mode.output & (ONLCR | ONLRET))
        tty->column = 0;
    tty->line_start_column = tty->column;
    if ((tty->mode.output & ONLCR) && !tty->host_translates_newlines)
        to[size++] = '\r';
    to[size++] = '\n';
    return size;
}

static size_t translate_return(struct tty *tty, uint8_t *to)
{
    uint32_t flags = tty->mode.output;

    if ((flags & ONOCR) && tty->column == 0)
        return 0;
    if (!(flags & OCRNL) || (flags & ONLRET))
        tty->line_start_column = tty->column = 0;
    *to = flags & OCRNL ? '\n' : '\r';
    return 1;
}

/* Writes what one byte becomes, which is at most TAB_WIDTH bytes, and returns how many. */
static size_t translate(struct tty *tty, uint8_t byte, uint8_t *to)
{
    if (byte == '\n')
        return translate_newline(tty, to);
    if (byte == '\r')
        return translate_return(tty, to);
    if (byte == '\t') {
        unsigned spaces = TAB_WIDTH - tty->column % TAB_WIDTH;
        tty->column += spaces;
        if ((tty->mode.output & TABDLY) == XTABS) {
            memset(to, ' ', spaces);
            return spaces;
        }
    } else if (byte == '\b') {
        tty->column -= tty->column > 0;
    } else if (!is_control_byte(byte) && !tty_is_continuation(tty, byte)) {
        tty->column++;
    }
    *to = (tty->mode.output & OLCUC) && byte >= 'a' && byte <= 'z' ? byte - ('a' - 'A') : byte;
    return 1;
}

int output_add(struct tty *tty, const uint8_t *bytes, size_t size)
{
    uint8_t translated[1024];

    if (!(tty->mode.output & OPOST) || tty->host_edits)
        return ring_append(&tty->output, bytes, size);
    for (size_t done = 0; done < size;) {
        size_t length = 0;
        while (done < size && length + TAB_WIDTH <= sizeof(translated))
            length += translate(tty, bytes[done++], translated + length);
        if (ring_append(&tty->output, translated, length) < 0)
            return -ENOMEM;
    }
    return 0;
}

void output_echo(struct tty *tty, const char *bytes, size_t size)
{
    if (tty->output.size < 4 * TTY_QUEUE_BYTES)
        output_add(tty, (const uint8_t *)bytes, size);
}

void output_consume(struct tty *tty, size_t size)
{
    bool was_full = output_room(tty) == 0;

    ring_drop(&tty->output, size);
    if (was_full && output_room(tty))
        wait_queue_wake(&tty->slave_queue, POLL_WRITABLE);
}

void output_flush(struct tty *tty)
{
    /* What Linux has already passed to the master's own queue is beyond the reach of a flush. */
    size_t delivered = MIN(tty->output.size, TTY_LINE_BYTES - 1);

    tty->output.size = delivered;
    wait_queue_wake(&tty->slave_queue, POLL_WRITABLE);
    tty_report_status(tty, TIOCPKT_FLUSHWRITE, 0);
}

void output_set_stopped(struct tty *tty, bool is_stopped)
{
    is_stopped |= tty->is_stopped_by_program;
    if (tty->is_stopped == is_stopped)
        return;
    tty->is_stopped = is_stopped;
    tty_report_status(tty, is_stopped ? TIOCPKT_STOP : TIOCPKT_START, TIOCPKT_STOP | TIOCPKT_START);
    if (!is_stopped)
        wait_queue_wake(&tty->slave_queue, POLL_WRITABLE);
}

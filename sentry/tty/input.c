/* The input half of the line discipline: signals, flow control and translation, and the queue that the slave reads. */
#include <signal.h>
#include <string.h>

#include "sentry/tty/state.h"

static bool handle_flow_key(struct tty *tty, uint8_t key)
{
    if (!(tty->mode.input & IXON) || !(key_is(tty, key, VSTART) || key_is(tty, key, VSTOP)))
        return false;
    output_set_stopped(tty, !key_is(tty, key, VSTART));
    return true;
}

static int signal_of_key(const struct tty *tty, uint8_t key)
{
    if (!(tty->mode.local & ISIG))
        return 0;
    if (key_is(tty, key, VINTR))
        return SIGINT;
    if (key_is(tty, key, VQUIT))
        return SIGQUIT;
    return key_is(tty, key, VSUSP) ? SIGTSTP : 0;
}

static void discard_accepted(struct tty *tty)
{
    tty->input.size = tty->input.finished = 0;
    tty->input.next_is_literal = tty->input.is_printing_erased = false;
    tty_report_status(tty, TIOCPKT_FLUSHREAD, 0);
}

static bool handle_signal_key(struct tty *tty, uint8_t key)
{
    int signo = signal_of_key(tty, key);

    if (!signo)
        return false;
    job_control_signal(tty, signo);
    if (!(tty->mode.local & NOFLSH)) {
        discard_accepted(tty);
        output_flush(tty);
    }
    if (tty->mode.input & IXON)
        output_set_stopped(tty, false);
    if (tty->mode.local & ECHO)
        echo_key(tty, key);
    return true;
}

static void accept_ordinary(struct tty *tty, uint8_t key)
{
    if (tty->mode.local & ECHO)
        echo_key(tty, key);
    if (key == 0xff && (tty->mode.input & PARMRK))
        append_input(tty, key, MARK_NONE);
    append_input(tty, key, MARK_NONE);
}

static void accept_translated(struct tty *tty, uint8_t key)
{
    bool becomes_newline = key == '\r' && (tty->mode.input & ICRNL);

    if (key == '\r' && (tty->mode.input & IGNCR))
        return;
    if (becomes_newline)
        key = '\n';
    else if (key == '\n' && (tty->mode.input & INLCR))
        key = '\r';

    if (tty_is_canonical(tty) && edit_line(tty, key))
        return;
    if (becomes_newline && (tty->mode.local & ECHO)) {
        output_echo(tty, "\n", 1);
        append_input(tty, key, MARK_NONE);
    } else {
        accept_ordinary(tty, key);
    }
}

static void process_key(struct tty *tty, uint8_t key)
{
    if (tty->mode.input & ISTRIP)
        key &= 0x7f;
    if ((tty->mode.input & IUCLC) && (tty->mode.local & IEXTEN) && key >= 'A' && key <= 'Z')
        key += 'a' - 'A';

    if (tty->mode.local & EXTPROC) {
        append_input(tty, key, MARK_NONE);
    } else if (tty->input.next_is_literal) {
        tty->input.next_is_literal = false;
        accept_ordinary(tty, key);
    } else if (!handle_flow_key(tty, key) && !handle_signal_key(tty, key)) {
        if ((tty->mode.input & (IXON | IXANY)) == (IXON | IXANY))
            output_set_stopped(tty, false);
        accept_translated(tty, key);
    }
}

/* One overlong line must not stall the keys that would erase or end it. */
static bool has_room(const struct tty *tty)
{
    return tty->input.size < TTY_LINE_BYTES - 1 || (tty_is_canonical(tty) && tty->input.finished == 0);
}

void input_process_keys(struct tty *tty)
{
    size_t keys_before = tty->keys.size, output_before = tty->output.size;

    while (tty->keys.size && has_room(tty)) {
        uint8_t key = tty->keys.bytes[tty->keys.start];
        ring_drop(&tty->keys, 1);
        process_key(tty, key);
    }
    if (tty->keys.size == keys_before)
        return;
    if (input_is_available(tty))
        wait_queue_wake(&tty->slave_queue, POLL_READABLE);
    tty_wake_far_side(tty, POLL_WRITABLE | (tty->output.size != output_before ? POLL_READABLE : 0));
}

void input_add_edited(struct tty *tty, const uint8_t *bytes, size_t size)
{
    bool is_canonical = tty_is_canonical(tty);

    for (size_t i = 0; i < size; i++)
        append_input(tty, bytes[i], is_canonical && i == size - 1 ? MARK_LINE_END : MARK_NONE);
    if (size == 0 && is_canonical)
        append_input(tty, 0, MARK_END_OF_FILE);
    wait_queue_wake(&tty->slave_queue, POLL_READABLE);
}

bool input_is_available(const struct tty *tty)
{
    return (tty_is_canonical(tty) ? tty->input.finished : tty->input.size) > 0;
}

size_t input_readable_bytes(const struct tty *tty)
{
    size_t count = 0;

    if (!tty_is_canonical(tty))
        return tty->input.size;
    for (size_t i = 0; i < tty->input.finished; i++)
        count += tty->input.marks[i] != MARK_END_OF_FILE;
    return count;
}

long input_take(struct tty *tty, struct guest_io *to)
{
    struct tty_input *input = &tty->input;
    size_t length = input->size;
    bool hides_end = false;

    if (tty_is_canonical(tty)) {
        for (length = 0; input->marks[length] == MARK_NONE;)
            length++;
        hides_end = input->marks[length] == MARK_END_OF_FILE;
        length += !hides_end;
    }
    long count = length ? guest_io_put(to, input->bytes, length) : 0;
    if (count < 0)
        return count;

    size_t used = (size_t)count + (hides_end && (size_t)count == length);
    input->size -= used;
    input->finished -= MIN(used, input->finished);
    memmove(input->bytes, input->bytes + used, input->size);
    memmove(input->marks, input->marks + used, input->size);
    input_process_keys(tty);
    return count;
}

void input_flush(struct tty *tty)
{
    ring_drop(&tty->keys, tty->keys.size);
    discard_accepted(tty);
    tty_wake_far_side(tty, POLL_WRITABLE);
}

void input_switch_mode(struct tty *tty)
{
    struct tty_input *input = &tty->input;

    memset(input->marks, MARK_NONE, input->size);
    input->finished = tty_is_canonical(tty) ? input->size : 0;
    if (input->finished)
        input->marks[input->finished - 1] = MARK_LINE_END;
    input->next_is_literal = input->is_printing_erased = false;
}

/* Canonical mode: editing the line that is being typed, and showing that on the screen. */
#include "sentry/tty/state.h"

#define TAB_WIDTH 8

void append_input(struct tty *tty, uint8_t byte, enum input_mark mark)
{
    struct tty_input *input = &tty->input;

    /* The last place is kept for the end of the line. */
    if (input->size >= (mark == MARK_NONE ? TTY_LINE_BYTES - 1 : TTY_LINE_BYTES))
        return;
    input->bytes[input->size] = byte;
    input->marks[input->size++] = mark;
    if (mark != MARK_NONE)
        input->finished = input->size;
}

static bool is_set(const struct tty *tty, uint32_t local_flags)
{
    return (tty->mode.local & local_flags) == local_flags;
}

/* How many columns the echo of a byte other than a tab took. */
static unsigned echo_width(const struct tty *tty, uint8_t byte)
{
    if (is_control_byte(byte))
        return is_set(tty, ECHOCTL) ? 2 : 0;
    return !tty_is_continuation(tty, byte);
}

static void show(struct tty *tty, uint8_t byte)
{
    const char caret[2] = { '^', (char)(byte ^ 0x40) };

    if (is_control_byte(byte) && byte != '\t' && is_set(tty, ECHOCTL))
        output_echo(tty, caret, sizeof(caret));
    else
        output_echo(tty, (const char *)&byte, 1);
}

static void end_printing_erased(struct tty *tty)
{
    if (tty->input.is_printing_erased)
        output_echo(tty, "/", 1);
    tty->input.is_printing_erased = false;
}

void echo_key(struct tty *tty, uint8_t key)
{
    end_printing_erased(tty);
    if (tty->input.size == tty->input.finished)
        tty->line_start_column = tty->column;
    show(tty, key);
}

/* Moves back over a tab that followed what is now the whole line. */
static void rub_out_tab(struct tty *tty)
{
    const struct tty_input *input = &tty->input;
    size_t at = input->size;
    unsigned columns = 0;

    for (; at > input->finished && input->bytes[at - 1] != '\t'; at--)
        columns += echo_width(tty, input->bytes[at - 1]);
    if (at == input->finished)
        columns += tty->line_start_column;
    output_echo(tty, "\b\b\b\b\b\b\b\b", TAB_WIDTH - columns % TAB_WIDTH);
}

/* Shows that the `size` bytes just past the end of the line have gone. */
static void rub_out(struct tty *tty, size_t size)
{
    const uint8_t *erased = tty->input.bytes + tty->input.size;

    if (is_set(tty, ECHOPRT)) {
        if (!tty->input.is_printing_erased)
            output_echo(tty, "\\", 1);
        tty->input.is_printing_erased = true;
        for (size_t i = 0; i < size; i++)
            show(tty, erased[i]);
    } else if (erased[0] == '\t') {
        rub_out_tab(tty);
    } else {
        for (unsigned width = echo_width(tty, erased[0]); width > 0; width--)
            output_echo(tty, "\b \b", 3);
    }
}

/* The size of the line's last character, or 0 if there is none. */
static size_t last_character_size(const struct tty *tty)
{
    const struct tty_input *input = &tty->input;

    for (size_t at = input->size; at > input->finished; at--)
        if (!tty_is_continuation(tty, input->bytes[at - 1]))
            return input->size - at + 1;
    return 0;
}

static bool is_word_byte(uint8_t byte)
{
    uint8_t lower = byte | 0x20;
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' || byte >= 0xc0;
}

/* `function` is VERASE, VWERASE or VKILL. */
static void erase(struct tty *tty, int function)
{
    struct tty_input *input = &tty->input;
    bool is_in_word = false;

    for (size_t size; (size = last_character_size(tty)) > 0;) {
        bool is_word = is_word_byte(input->bytes[input->size - size]);
        if (function == VWERASE && is_in_word && !is_word)
            break;
        is_in_word = is_word;
        input->size -= size;
        if (is_set(tty, ECHO) && function == VERASE && !(tty->mode.local & (ECHOE | ECHOPRT)))
            show(tty, tty->mode.keys[VERASE]);
        else if (is_set(tty, ECHO))
            rub_out(tty, size);
        if (function == VERASE)
            break;
    }
    if (input->size == input->finished)
        end_printing_erased(tty);
}

static void kill_line(struct tty *tty)
{
    if (tty->input.size == tty->input.finished)
        return;
    if (is_set(tty, ECHO | ECHOK | ECHOKE | ECHOE)) {
        erase(tty, VKILL);
        return;
    }
    if (is_set(tty, ECHO))
        echo_key(tty, tty->mode.keys[VKILL]);
    if (is_set(tty, ECHO | ECHOK))
        output_echo(tty, "\n", 1);
    tty->input.size = tty->input.finished;
}

static void reprint(struct tty *tty)
{
    echo_key(tty, tty->mode.keys[VREPRINT]);
    output_echo(tty, "\n", 1);
    for (size_t at = tty->input.finished; at < tty->input.size; at++)
        show(tty, tty->input.bytes[at]);
}

static void quote_next(struct tty *tty)
{
    tty->input.next_is_literal = true;
    end_printing_erased(tty);
    if (is_set(tty, ECHO | ECHOCTL))
        output_echo(tty, "^\b", 2);
}

static void end_line(struct tty *tty, uint8_t key)
{
    if (key == '\n' && (tty->mode.local & (ECHO | ECHONL)))
        output_echo(tty, "\n", 1);
    else if (is_set(tty, ECHO))
        echo_key(tty, key);
    append_input(tty, key, MARK_LINE_END);
}

bool edit_line(struct tty *tty, uint8_t key)
{
    bool is_extended = is_set(tty, IEXTEN);

    if (key_is(tty, key, VERASE))
        erase(tty, VERASE);
    else if (key_is(tty, key, VKILL))
        kill_line(tty);
    else if (is_extended && key_is(tty, key, VWERASE))
        erase(tty, VWERASE);
    else if (is_extended && key_is(tty, key, VLNEXT))
        quote_next(tty);
    else if (is_set(tty, IEXTEN | ECHO) && key_is(tty, key, VREPRINT))
        reprint(tty);
    else if (key != '\n' && key_is(tty, key, VEOF))
        append_input(tty, 0, MARK_END_OF_FILE);
    else if (key == '\n' || key_is(tty, key, VEOL) || (is_extended && key_is(tty, key, VEOL2)))
        end_line(tty, key);
    else
        return false;
    return true;
}

#include "cli/terminal/vt_modes.h"

/* Deeper than this, terminals forget their oldest entries, which may be the shell's. */
#define KEYBOARD_DEPTH_MAX 6

enum mode_kind {
    USUALLY_OFF,
    USUALLY_ON,
    REPORTS, /* and is usually off */
    ALTERNATE_SCREEN,
    ACTION, /* leaves nothing to undo */
};

static const struct mode {
    char prefix;
    uint16_t number;
    enum mode_kind kind;
} known_modes[] = {
    { 0, 4, USUALLY_OFF },           /* insertion */
    { '?', 1, USUALLY_OFF },         /* application cursor keys */
    { '?', 5, USUALLY_OFF },         /* reverse video, for the visual bell */
    { '?', 7, USUALLY_ON },          /* wrapping */
    { '?', 9, REPORTS },             /* mouse presses */
    { '?', 12, USUALLY_OFF },        /* a blinking cursor */
    { '?', 25, USUALLY_ON },         /* a visible cursor */
    { '?', 45, USUALLY_OFF },        /* wrapping backwards */
    { '?', 47, ALTERNATE_SCREEN },   /* as it was left */
    { '?', 66, USUALLY_OFF },        /* the application keypad */
    { '?', 69, USUALLY_OFF },        /* left and right margins */
    { '?', 1000, REPORTS },          /* mouse buttons */
    { '?', 1002, REPORTS },          /* mouse drags */
    { '?', 1003, REPORTS },          /* all mouse motion */
    { '?', 1004, REPORTS },          /* focus */
    { '?', 1005, USUALLY_OFF },      /* mouse reports in UTF-8 */
    { '?', 1006, USUALLY_OFF },      /* in SGR's form */
    { '?', 1015, USUALLY_OFF },      /* in urxvt's form */
    { '?', 1016, USUALLY_OFF },      /* in pixels */
    { '?', 1047, ALTERNATE_SCREEN }, /* cleared on leaving */
    { '?', 1048, ACTION },           /* save or restore the cursor */
    { '?', 1049, ALTERNATE_SCREEN }, /* with the cursor saved */
    { '?', 2004, USUALLY_OFF },      /* bracketed paste */
    { '?', 2026, USUALLY_OFF },      /* synchronised output */
    { '?', 2027, USUALLY_OFF },      /* grapheme clusters */
    { '?', 2031, REPORTS },          /* changes between dark and light */
    { '?', 2048, REPORTS },          /* changes of size */
};
_Static_assert(ARRAY_SIZE(known_modes) <= 32, "each has a bit in struct vt_modes");

/* Setting the margins moves the cursor. Restoring that restores its rendition and character set, so they come later. */
static const struct {
    enum vt_trait trait;
    const char *reset;
} trait_resets[] = {
    { VT_MARGINS, "\0337\033[r\0338" }, { VT_RENDITION, "\033[m" }, { VT_CHARACTER_SET, "\033(B\033)B\017" },
    { VT_CURSOR_SHAPE, "\033[0 q" },    { VT_KEYPAD, "\033>" },     { VT_OTHER_KEYS, "\033[>4m" },
};

static const struct mode *find_mode(char prefix, unsigned number)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_modes); i++)
        if (known_modes[i].prefix == prefix && known_modes[i].number == number)
            return &known_modes[i];
    return NULL;
}

bool vt_mode_is_known(char prefix, unsigned number)
{
    return find_mode(prefix, number);
}

bool vt_mode_reports(char prefix, unsigned number)
{
    const struct mode *mode = find_mode(prefix, number);
    return mode && mode->kind == REPORTS;
}

static struct vt_keyboard *current_keyboard(struct vt_modes *modes)
{
    return &modes->keyboard[modes->alternate_screen != 0];
}

void vt_modes_change_keyboard(struct vt_modes *modes, char operation, unsigned value, unsigned how,
                              struct buffer *output)
{
    struct vt_keyboard *stack = current_keyboard(modes);

    if (operation == '>' && stack->depth < KEYBOARD_DEPTH_MAX) {
        stack->depth++;
        buffer_format(output, "\033[>%uu", value);
    } else if (operation == '<' && stack->depth > 0) {
        unsigned count = MIN(MAX(value, 1), stack->depth);
        stack->depth -= count;
        buffer_format(output, "\033[<%uu", count);
    } else if (operation == '=') {
        stack->is_base_set |= stack->depth == 0;
        buffer_format(output, "\033[=%u;%uu", value, MAX(how, 1));
    }
}

static void reset_keyboard(struct vt_modes *modes, struct buffer *output)
{
    struct vt_keyboard *stack = current_keyboard(modes);

    vt_modes_change_keyboard(modes, '<', stack->depth, 0, output);
    if (stack->is_base_set)
        buffer_append_text(output, "\033[=0;1u");
    stack->is_base_set = false;
}

static void set_mode(struct vt_modes *modes, const struct mode *mode, bool is_on, struct buffer *output)
{
    uint32_t bit = 1U << (mode - known_modes);

    if (mode->kind == ALTERNATE_SCREEN) {
        if (modes->alternate_screen && !is_on)
            reset_keyboard(modes, output); /* it would await the next program to come here */
        modes->alternate_screen = is_on ? mode->number : 0;
    } else if (mode->kind != ACTION && is_on != (mode->kind == USUALLY_ON)) {
        modes->touched |= bit;
        modes->changed |= bit;
    } else {
        modes->changed &= ~bit;
    }
    buffer_format(output, "\033[%s%u%c", mode->prefix ? "?" : "", mode->number, is_on ? 'h' : 'l');
}

void vt_modes_set(struct vt_modes *modes, char prefix, unsigned number, bool is_on, struct buffer *output)
{
    const struct mode *mode = find_mode(prefix, number);

    if (mode)
        set_mode(modes, mode, is_on, output);
}

bool vt_modes_report(const struct vt_modes *modes)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_modes); i++)
        if ((modes->changed & (1U << i)) && known_modes[i].kind == REPORTS)
            return true;
    return false;
}

bool vt_modes_are_touched(const struct vt_modes *modes)
{
    return modes->traits || modes->touched || modes->alternate_screen || modes->keyboard[0].depth ||
           modes->keyboard[0].is_base_set;
}

/* What was ever touched stays so, since a saved cursor can bring an old value back. */
void vt_modes_undo(struct vt_modes *modes, struct buffer *output)
{
    if (modes->alternate_screen)
        vt_modes_set(modes, '?', modes->alternate_screen, false, output);
    reset_keyboard(modes, output);
    for (size_t i = 0; i < ARRAY_SIZE(known_modes); i++)
        if (modes->touched & (1U << i))
            set_mode(modes, &known_modes[i], known_modes[i].kind == USUALLY_ON, output);
    for (size_t i = 0; i < ARRAY_SIZE(trait_resets); i++)
        if (modes->traits & trait_resets[i].trait)
            buffer_append_text(output, trait_resets[i].reset);
    modes->has_application_keypad = false;
}

void vt_modes_redo(struct vt_modes *modes, const struct vt_modes *earlier, struct buffer *output)
{
    if (earlier->alternate_screen)
        vt_modes_set(modes, '?', earlier->alternate_screen, true, output);
    for (size_t i = 0; i < ARRAY_SIZE(known_modes); i++)
        if (earlier->changed & (1U << i))
            set_mode(modes, &known_modes[i], known_modes[i].kind != USUALLY_ON, output);
    modes->has_application_keypad = earlier->has_application_keypad;
    if (modes->has_application_keypad)
        buffer_append_text(output, "\033=");
}

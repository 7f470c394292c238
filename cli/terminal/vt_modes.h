/* The lasting state of a terminal that a guest may change, and the sequences that put it back to its defaults. */
#pragma once

#include "base/buffer.h"

/* State that is put back whatever its value. */
enum vt_trait {
    VT_RENDITION = 1 << 0,
    VT_CHARACTER_SET = 1 << 1,
    VT_MARGINS = 1 << 2,
    VT_CURSOR_SHAPE = 1 << 3,
    VT_KEYPAD = 1 << 4,
    VT_OTHER_KEYS = 1 << 5, /* xterm's modifyOtherKeys */
};

/* What a guest has done to a stack of kitty's keyboard protocol. */
struct vt_keyboard {
    uint8_t depth;
    bool is_base_set;
};

/* Zeroed, it stands for a terminal in which nothing has been changed. */
struct vt_modes {
    unsigned traits;           /* enum vt_trait: those that have ever been changed */
    uint32_t touched, changed; /* a bit for each known mode: it has ever been, or is now, off its default */
    bool has_application_keypad;
    uint16_t alternate_screen;      /* the mode by which it was entered, or 0 */
    struct vt_keyboard keyboard[2]; /* of the main and the alternate screen */
};

/* `prefix` is '?' for a DEC mode, and 0 for an ANSI one. */
bool vt_mode_is_known(char prefix, unsigned number);
/* Whether, while it is on, the terminal sends input that is no key. */
bool vt_mode_reports(char prefix, unsigned number);

/* Notes the change and appends its sequence. It does neither for a mode that is not known. */
void vt_modes_set(struct vt_modes *modes, char prefix, unsigned number, bool is_on, struct buffer *output);
/* The same for kitty's push ('>'), pop ('<') and set ('='). What others have pushed cannot be popped. */
void vt_modes_change_keyboard(struct vt_modes *modes, char operation, unsigned value, unsigned how,
                              struct buffer *output);

/* Whether a mode that reports is on. */
bool vt_modes_report(const struct vt_modes *modes);
bool vt_modes_are_touched(const struct vt_modes *modes);
/* Appends what restores the defaults, and leaves the cursor where it is on the main screen. */
void vt_modes_undo(struct vt_modes *modes, struct buffer *output);
/* After an undo, brings back the screen, the modes and the keypad of `earlier`. */
void vt_modes_redo(struct vt_modes *modes, const struct vt_modes *earlier, struct buffer *output);

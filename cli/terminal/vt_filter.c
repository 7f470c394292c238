#include "cli/terminal/vt_filter.h"

#include <fnmatch.h>
#include <string.h>

#define ANY (-1)

enum effect {
    DRAWS,
    ASKS, /* the answer is the terminal's own: it can hold no text of the guest's, and none from the screen */
    ASKS_ATTRIBUTES,
    ASKS_MODE,
    ERASES,
    SETS_MODES,
    SETS_KEYBOARD,
    SETS_KEYPAD,
    RESETS,
};

struct rule {
    enum vt_kind kind;
    char prefix, intermediate;
    const char *finals;
    unsigned most_parameters;
    int first_parameter;
    enum effect effect;
    unsigned traits; /* enum vt_trait: what it changes */
};

static const struct rule rules[] = {
    { VT_CONTROL, 0, 0, "\a\b\t\n\v\f\r\017", 0, ANY, DRAWS, 0 },
    { VT_CONTROL, 0, 0, "\016", 0, ANY, DRAWS, VT_CHARACTER_SET },

    { VT_CSI, 0, 0, "m", VT_PARAMETERS_MAX, ANY, DRAWS, VT_RENDITION },
    { VT_CSI, 0, 0, "ABCDEFGIZ`ade", 1, ANY, DRAWS, 0 }, /* move the cursor */
    { VT_CSI, 0, 0, "Hf", 2, ANY, DRAWS, 0 },            /* place it */
    { VT_CSI, 0, 0, "@KLMPSTXb", 1, ANY, DRAWS, 0 },     /* insert, erase, delete, scroll, repeat */
    { VT_CSI, 0, 0, "J", 1, ANY, ERASES, 0 },
    { VT_CSI, 0, '$', "x", 5, ' ', DRAWS, 0 }, /* blank a rectangle */
    { VT_CSI, 0, 0, "r", 2, ANY, DRAWS, VT_MARGINS },
    { VT_CSI, 0, 0, "s", 2, ANY, DRAWS, 0 }, /* save the cursor, or set the margins of mode 69 */
    { VT_CSI, 0, 0, "u", 0, ANY, DRAWS, 0 }, /* restore it */
    { VT_CSI, 0, ' ', "q", 1, ANY, DRAWS, VT_CURSOR_SHAPE },
    { VT_CSI, 0, '!', "p", 0, ANY, DRAWS, 0 }, /* a soft reset */
    { VT_CSI, 0, 0, "hl", VT_PARAMETERS_MAX, ANY, SETS_MODES, 0 },
    { VT_CSI, '?', 0, "hl", VT_PARAMETERS_MAX, ANY, SETS_MODES, 0 },
    { VT_CSI, '>', 0, "m", 2, 4, DRAWS, VT_OTHER_KEYS },
    { VT_CSI, '>', 0, "u", 1, ANY, SETS_KEYBOARD, 0 },
    { VT_CSI, '<', 0, "u", 1, ANY, SETS_KEYBOARD, 0 },
    { VT_CSI, '=', 0, "u", 2, ANY, SETS_KEYBOARD, 0 },

    { VT_CSI, 0, 0, "c", 1, 0, ASKS_ATTRIBUTES, 0 },
    { VT_CSI, '>', 0, "cq", 1, 0, ASKS, 0 },  /* the terminal's type and version */
    { VT_CSI, 0, 0, "n", 1, 5, ASKS, 0 },     /* its status */
    { VT_CSI, 0, 0, "n", 1, 6, ASKS, 0 },     /* the cursor's place */
    { VT_CSI, '?', 0, "n", 1, 6, ASKS, 0 },   /* likewise */
    { VT_CSI, '?', 0, "n", 1, 996, ASKS, 0 }, /* dark or light */
    { VT_CSI, 0, 0, "t", 1, 14, ASKS, 0 },    /* the window's size in pixels */
    { VT_CSI, 0, 0, "t", 1, 16, ASKS, 0 },    /* a cell's */
    { VT_CSI, 0, 0, "t", 1, 18, ASKS, 0 },    /* the window's in cells */
    { VT_CSI, '?', 0, "m", 1, 4, ASKS, 0 },   /* modifyOtherKeys */
    { VT_CSI, '?', 0, "u", 0, ANY, ASKS, 0 }, /* kitty's keyboard flags */
    { VT_CSI, '?', '$', "p", 1, ANY, ASKS_MODE, 0 },

    { VT_ESCAPE, 0, 0, "78DEM", 0, ANY, DRAWS, 0 }, /* save and restore the cursor; a line down or up */
    { VT_ESCAPE, 0, '(', "0AB", 0, ANY, DRAWS, VT_CHARACTER_SET },
    { VT_ESCAPE, 0, ')', "0AB", 0, ANY, DRAWS, VT_CHARACTER_SET },
    { VT_ESCAPE, 0, 0, "=>", 0, ANY, SETS_KEYPAD, VT_KEYPAD },
    { VT_ESCAPE, 0, 0, "c", 0, ANY, RESETS, 0 },
};

/* The only OSCs that pass ask for a colour: of the text, the background, the cursor, or the palette. */
static const char *const colour_queries[] = { "1[012];[?]", "4;[0-9];[?]", "4;[0-9][0-9];[?]", "4;[12][0-9][0-9];[?]" };

struct filtering {
    struct vt_filter *filter;
    struct buffer *output;
};

static const struct rule *find_rule(const struct vt_token *token)
{
    for (const struct rule *rule = rules; token->final && rule < rules + ARRAY_SIZE(rules); rule++) {
        if (rule->kind == token->kind && rule->prefix == token->prefix && rule->intermediate == token->intermediate &&
            strchr(rule->finals, token->final) && token->count <= rule->most_parameters &&
            (rule->first_parameter == ANY || rule->first_parameter == token->parameters[0]) &&
            (!token->has_colon || rule->traits == VT_RENDITION))
            return rule;
    }
    return NULL;
}

static bool is_colour_query(const struct vt_token *token)
{
    char text[VT_BODY_MAX + 1] = "";

    memcpy(text, token->body, token->size);
    for (size_t i = 0; i < ARRAY_SIZE(colour_queries); i++)
        if (fnmatch(colour_queries[i], text, 0) == 0)
            return true;
    return false;
}

static void write_token(const struct vt_token *token, struct buffer *output)
{
    if (token->kind != VT_CONTROL)
        buffer_append_text(output, token->kind == VT_CSI ? "\033[" : token->kind == VT_OSC ? "\033]" : "\033");
    if (token->prefix)
        buffer_append_char(output, token->prefix);
    if (token->size)
        buffer_append(output, token->body, token->size);
    if (token->intermediate)
        buffer_append_char(output, token->intermediate);
    if (token->kind == VT_OSC && token->final == '\\')
        buffer_append_char(output, '\033');
    buffer_append_char(output, token->final);
}

/* Whether something that makes the terminal speak may pass. */
static bool ask(struct vt_filter *filter)
{
    filter->has_asked |= filter->may_ask;
    return filter->may_ask;
}

static void set_modes(struct vt_filter *filter, const struct vt_token *token, struct buffer *output)
{
    bool is_on = token->final == 'h';

    for (unsigned i = 0; i < token->count; i++)
        if (!is_on || !vt_mode_reports(token->prefix, token->parameters[i]) || ask(filter))
            vt_modes_set(&filter->modes, token->prefix, token->parameters[i], is_on, output);
}

/* Returns whether the token passes as it is. */
static bool take_effect(struct vt_filter *filter, enum effect effect, const struct vt_token *token,
                        struct buffer *output)
{
    switch (effect) {
    case DRAWS:
        return true;
    case ASKS:
        return ask(filter);
    case ASKS_ATTRIBUTES:
        filter->attribute_queries += filter->may_ask;
        return ask(filter);
    case ASKS_MODE: /* the answer repeats the number */
        return vt_mode_is_known(token->prefix, token->parameters[0]) && ask(filter);
    case ERASES: /* 3 would erase the scrollback */
        return token->parameters[0] <= 2;
    case SETS_MODES:
        set_modes(filter, token, output);
        return false;
    case SETS_KEYBOARD:
        vt_modes_change_keyboard(&filter->modes, token->prefix, token->parameters[0], token->parameters[1], output);
        return false;
    case SETS_KEYPAD:
        filter->modes.has_application_keypad = token->final == '=';
        return true;
    case RESETS: /* a real reset would take the scrollback and the user's own settings too */
        vt_modes_undo(&filter->modes, output);
        buffer_append_text(output, "\033[H\033[2J");
        return false;
    }
    return false;
}

static void on_token(void *context, const struct vt_token *token)
{
    const struct filtering *filtering = context;
    struct vt_filter *filter = filtering->filter;
    const struct rule *rule;

    if (token->kind == VT_TEXT) {
        buffer_append(filtering->output, token->body, token->size);
    } else if (token->kind == VT_OSC) {
        if (is_colour_query(token) && ask(filter))
            write_token(token, filtering->output);
    } else if ((rule = find_rule(token))) {
        filter->modes.traits |= rule->traits;
        if (take_effect(filter, rule->effect, token, filtering->output))
            write_token(token, filtering->output);
    }
}

void vt_filter(struct vt_filter *filter, const char *bytes, size_t size, struct buffer *output)
{
    vt_parse(&filter->parser, bytes, size, on_token, &(struct filtering){ filter, output });
}

#include "cli/terminal/vt_parser.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"

#define BEL 0x07
#define CAN 0x18
#define SUB 0x1a
#define ESC 0x1b
#define DEL 0x7f
#define FIRST_AFTER_C1 0xa0
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
/* OSC, DCS, SOS, PM, APC, and the window name of screen and tmux. */
#define STRING_INTRODUCERS "]PX^_k"

struct reading {
    struct vt_parser *parser;
    vt_receiver *receive;
    void *context;
};

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte < DEL;
}

static void give_text(const struct reading *reading, const char *text, size_t size)
{
    reading->receive(reading->context, &(struct vt_token){ .kind = VT_TEXT, .body = text, .size = size });
}

static void begin(struct vt_parser *parser, enum vt_state state)
{
    parser->state = state;
    parser->is_spoilt = false;
    parser->prefix = parser->intermediate = 0;
    parser->size = 0;
}

static void collect(struct vt_parser *parser, uint8_t byte)
{
    if (parser->size < VT_BODY_MAX)
        parser->body[parser->size++] = (char)byte;
    else
        parser->is_spoilt = true;
}

/* A number that overflows could mean one thing to us and another to the terminal. */
static bool read_parameters(struct vt_token *token)
{
    unsigned value = 0;

    for (size_t i = 0; token->size && i <= token->size; i++) {
        if (i < token->size && isdigit((uint8_t)token->body[i])) {
            value = value * 10 + (token->body[i] - '0');
            if (value > UINT16_MAX)
                return false;
        } else if (token->count < VT_PARAMETERS_MAX) {
            token->has_colon |= i < token->size && token->body[i] == ':';
            token->parameters[token->count++] = value;
            value = 0;
        } else {
            return false;
        }
    }
    return true;
}

static void end_sequence(const struct reading *reading, enum vt_kind kind, uint8_t final)
{
    struct vt_parser *parser = reading->parser;
    struct vt_token token = {
        .kind = kind,
        .prefix = parser->prefix,
        .intermediate = parser->intermediate,
        .final = (char) final,
        .body = parser->body,
        .size = parser->size,
    };

    parser->state = VT_IN_TEXT;
    if (!parser->is_spoilt && (kind != VT_CSI || read_parameters(&token)))
        reading->receive(reading->context, &token);
}

static void take_intermediate(struct vt_parser *parser, uint8_t byte)
{
    parser->is_spoilt |= parser->intermediate != 0;
    parser->intermediate = (char)byte;
}

static void continue_escape(const struct reading *reading, uint8_t byte)
{
    struct vt_parser *parser = reading->parser;

    if (byte < '0') {
        take_intermediate(parser, byte);
    } else if (!parser->intermediate && byte == '[') {
        parser->state = VT_IN_CSI;
    } else if (!parser->intermediate && strchr(STRING_INTRODUCERS, byte)) {
        parser->state = VT_IN_STRING;
        parser->introducer = (char)byte;
        parser->is_spoilt = byte != ']';
    } else {
        end_sequence(reading, VT_ESCAPE, byte);
    }
}

static void continue_csi(const struct reading *reading, uint8_t byte)
{
    struct vt_parser *parser = reading->parser;

    if (byte >= '@')
        end_sequence(reading, VT_CSI, byte);
    else if (byte < '0')
        take_intermediate(parser, byte);
    else if (byte <= ';' && !parser->intermediate)
        collect(parser, byte);
    else if (!parser->size && !parser->prefix && !parser->intermediate)
        parser->prefix = (char)byte;
    else
        parser->is_spoilt = true;
}

static void continue_string(const struct reading *reading, uint8_t byte)
{
    struct vt_parser *parser = reading->parser;

    if (byte == ESC)
        parser->state = VT_IN_STRING_END;
    else if (byte == BEL && parser->introducer == ']')
        end_sequence(reading, VT_OSC, byte);
    else if (is_printable(byte))
        collect(parser, byte);
    else
        parser->is_spoilt = true;
}

/* False if the byte is no part of the character, which has then been replaced. */
static bool continue_character(const struct reading *reading, uint8_t byte)
{
    struct vt_parser *parser = reading->parser;
    uint8_t lead = parser->body[0];
    bool belongs = (byte & 0xc0) == 0x80;
    uint32_t code;

    if (belongs)
        collect(parser, byte);
    if (belongs && parser->size < (lead >= 0xf0 ? 4U : lead >= 0xe0 ? 3U : 2U))
        return true;
    parser->state = VT_IN_TEXT;
    if (!utf8_decode(parser->body, parser->size, &code))
        give_text(reading, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
    else if (code >= FIRST_AFTER_C1)
        give_text(reading, parser->body, parser->size);
    return belongs;
}

/* It ends any sequence but a string. */
static void take_high_byte(const struct reading *reading, uint8_t byte)
{
    struct vt_parser *parser = reading->parser;

    begin(parser, VT_IN_TEXT);
    if (parser->is_single_byte) {
        give_text(reading, byte >= FIRST_AFTER_C1 ? (const char *)&byte : "?", 1);
    } else if (byte >= 0xc2 && byte <= 0xf4) {
        parser->state = VT_IN_CHARACTER;
        collect(parser, byte);
    } else {
        give_text(reading, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER));
    }
}

static void take_byte(const struct reading *reading, uint8_t byte)
{
    struct vt_parser *parser = reading->parser;

    if (parser->state == VT_IN_CHARACTER && continue_character(reading, byte))
        return;
    if (parser->state == VT_IN_STRING_END && byte == '\\') {
        end_sequence(reading, VT_OSC, byte);
        return;
    }
    if (parser->state == VT_IN_STRING_END)
        begin(parser, VT_IN_ESCAPE);
    if (byte == CAN || byte == SUB)
        parser->state = VT_IN_TEXT;

    if (parser->state == VT_IN_STRING)
        continue_string(reading, byte);
    else if (byte == ESC)
        begin(parser, VT_IN_ESCAPE);
    else if (byte > DEL)
        take_high_byte(reading, byte);
    else if (!is_printable(byte))
        reading->receive(reading->context, &(struct vt_token){ .kind = VT_CONTROL, .final = (char)byte });
    else if (parser->state == VT_IN_ESCAPE)
        continue_escape(reading, byte);
    else if (parser->state == VT_IN_CSI)
        continue_csi(reading, byte);
    else
        give_text(reading, (const char *)&byte, 1);
}

void vt_parse(struct vt_parser *parser, const char *bytes, size_t size, vt_receiver *receive, void *context)
{
    const struct reading reading = { parser, receive, context };

    for (size_t done = 0; done < size;) {
        size_t run = 0;

        while (parser->state == VT_IN_TEXT && done + run < size && is_printable(bytes[done + run]))
            run++;
        if (run)
            give_text(&reading, bytes + done, run);
        else
            take_byte(&reading, bytes[done]);
        done += MAX(run, 1);
    }
}

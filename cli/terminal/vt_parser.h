/*
 * Splits a terminal's byte stream into text, control characters and the sequences of ECMA-48, wherever it was cut.
 * It gives only what is whole and well formed. C1 controls, sequences that are too long, and all control strings but
 * short OSCs are swallowed. It allocates nothing.
 */
#pragma once

#include "base/macros.h"

#define VT_BODY_MAX 128
#define VT_PARAMETERS_MAX 32

enum vt_kind {
    VT_TEXT,    /* printable characters; one that is badly encoded has been replaced */
    VT_CONTROL, /* a C0 character or DEL, in `final` */
    VT_ESCAPE,
    VT_CSI,
    VT_OSC, /* `final` is BEL, or the backslash of ST */
};

struct vt_token {
    enum vt_kind kind;
    char prefix, intermediate, final; /* 0 where there is none */
    const char *body;                 /* the text, a CSI's parameters as written, or an OSC's printable ASCII */
    size_t size;
    unsigned count; /* of a CSI's parameters; one that was left out is 0 */
    uint16_t parameters[VT_PARAMETERS_MAX];
    bool has_colon;
};

enum vt_state {
    VT_IN_TEXT,
    VT_IN_CHARACTER,
    VT_IN_ESCAPE,
    VT_IN_CSI,
    VT_IN_STRING,
    VT_IN_STRING_END, /* after an ESC in a string */
};

/* Zero it, and set `is_single_byte` if the encoding is not UTF-8. */
struct vt_parser {
    bool is_single_byte;
    enum vt_state state;
    bool is_spoilt; /* the sequence is read to its end, and not given */
    char introducer, prefix, intermediate;
    char body[VT_BODY_MAX];
    size_t size;
};

/* The token is valid during the call. */
typedef void vt_receiver(void *context, const struct vt_token *token);

void vt_parse(struct vt_parser *parser, const char *bytes, size_t size, vt_receiver *receive, void *context);

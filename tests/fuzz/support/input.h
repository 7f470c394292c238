/* Turns arbitrary bytes into choices, so that any input makes sense. One that has run out gives zeros. */
#pragma once

#include "base/wire.h"

#define PICK(input, choices) ((choices)[read_u8(input) % ARRAY_SIZE(choices)])

struct input_text {
    char text[256];
};

/* True about once in `times`, and never once the input has run out. */
bool input_rarely(struct wire_reader *input, unsigned times);
/* Mostly one that is small, or at the edge of some type. */
uint64_t input_number(struct wire_reader *input);
/* Mostly `usual`, or else the input's own bytes. */
struct input_text input_text(struct wire_reader *input, const char *usual);
/* Now and then cuts a well-formed message short, lengthens it or changes a byte. It is never left empty. */
void input_spoil(struct wire_reader *input, struct wire_writer *message);

/* A guest's text, written so that a reader sees every character of it. */
#pragma once

#include "secrets/text/slice.h"

/* As buffer_append_printable(), but tabs stay, and characters that show as nothing or as a space become <U+XXXX>. */
void append_readable(struct buffer *buffer, struct slice text);
/* Whether append_readable() would spell out any character. Bytes that are not UTF-8 do not count. */
bool has_invisible_character(struct slice text);

/* How much of a file's start looks_binary() needs. */
#define BINARY_PROBE_BYTES 8000
/* A NUL does not make a text binary, since shells and others pass over it and run the rest. */
bool looks_binary(struct slice content);

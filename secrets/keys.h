/* Knows a private key by its content. */
#pragma once

#include "secrets/text/slice.h"

/* As much of a file's start as text_starts_private_key() needs. */
#define KEY_HEAD_BYTES 512
/* No key is smaller, and none alone in a file is larger. */
#define KEY_FILE_MIN 32
#define KEY_FILE_MAX (16 * KIB)

/* Whether a file is a key, as PEM, DER, PuTTY, age or a cloud's service account has it. Source code that quotes one is
 * not. */
bool text_starts_private_key(struct slice text);

/* Whether a whole file of keys and certificates has a private key anywhere, or is one random word, as Rails's key is.
 */
bool text_holds_private_key(struct slice text);

/* Tells a secret from a harmless setting, by the words of its key and the look of its value. */
#pragma once

#include "secrets/text/slice.h"

/* What a placeholder starts with. Each function here takes one for a secret, so a masked text scans like its original.
 */
#define PLACEHOLDER_PREFIX "agentsentry-masked-"

/* Whether the key's last words say that its value is a credential: `_authToken`, but not `token_file`. */
bool key_is_credential(struct slice key);

/* Whether any word of the key says so, and the last does not say otherwise: `PASSWORD_PROD`, but not `TOKEN_TTL`. */
bool key_may_be_credential(struct slice key);

/* Whether a URL under this key is a secret as a whole, as a webhook's is. */
bool key_hides_its_url(struct slice key);

/* Whether a value is no secret even under a credential's key: a switch, a variable's name or a file's path. */
bool value_is_no_credential(struct slice value);

/* Whether a value is secret, under a key for which key_is_credential() holds. */
bool value_is_credential(struct slice key, struct slice value);

/* Whether a value that holds no URL is plainly harmless under this key. */
bool value_is_harmless(struct slice key, struct slice value);

/* Whether JSON or TOML would take it, without quotes, for a number, a date or a switch. */
bool text_is_literal(struct slice text);

/* Whether it reads as words and small numbers. A long word in capitals counts only if `may_shout`. */
bool text_is_plain(struct slice text, bool may_shout);

/* Whether a word has the form of a well-known service's token. */
bool word_is_token(struct slice word);

/* Whether a word is long, and not one that a person would make up. */
bool word_looks_random(struct slice word);

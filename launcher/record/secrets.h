/* Keeps the values of -e variables out of logs and messages, where a guest may put them in an argument or a name. */
#pragma once

#include "support/json.h"
#include "support/strings.h"

/*
 * Remembers the values of these NAME=VALUE entries, but for very short ones and those of PATH, HOME and the like.
 * Nothing else may add to `secrets`, which is kept in order.
 */
void secrets_add(struct strings *secrets, const char *const *variables);

/* Replaces what `text` holds with `original`, in which each secret value becomes ${NAME}. Returns its text. */
const char *secrets_redact(const struct strings *secrets, const char *original, struct buffer *text);

/* The same, as a JSON string. */
json_t *secrets_redact_json(const struct strings *secrets, const char *original);

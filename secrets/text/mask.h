/*
 * Puts placeholders for a text's secrets, and the secrets back for their placeholders.
 *
 * A placeholder comes from its key alone, so it tells nothing of the secret and is the same in every run. Each function
 * appends to its buffers, and returns 0 or an error of secret_scan().
 */
#pragma once

#include "secrets/text/scan.h"

/* Returns how many secrets it masked. What is a placeholder already stays, and does not count. */
MUST_USE int secrets_mask(struct slice original, enum secret_syntax syntax, struct buffer *masked);

enum conceal_mode {
    CONCEAL_UNCHANGED, /* only what secrets_restore() would put back */
    CONCEAL_ALL,       /* also where the rest of the value has changed */
};

/* Masks those secrets of `original` that an edited copy still has under their own keys, and nothing else in it. */
MUST_USE int secrets_conceal(struct slice edited, struct slice original, enum secret_syntax syntax,
                             enum conceal_mode mode, struct buffer *concealed);

/*
 * Gives an edited copy of the masked text the secrets of `original`: each only under its own key, where the rest of the
 * value is unchanged, and where it would be masked again. The keys of the others go into `altered`, each with a NUL.
 */
MUST_USE int secrets_restore(struct slice edited, struct slice original, enum secret_syntax syntax,
                             struct buffer *restored, struct buffer *altered);

bool text_holds_placeholder(struct slice text);

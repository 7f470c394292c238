/* Work on JSON as text, for what jansson will not load. The text ends in a NUL, and need not be valid. */
#pragma once

#include <jansson.h>

/*
 * Rewrites each escape for half a surrogate pair as U+FFFD, as JavaScript does when it makes UTF-8. RFC 8259 allows
 * such an escape, and JavaScript writes one for a string that was cut inside an emoji.
 */
void json_text_mend_surrogates(char *text);

/* The value under a key of the outermost object, whatever is wrong with its other values; or NULL. */
json_t *json_text_salvage(const char *text, const char *key);

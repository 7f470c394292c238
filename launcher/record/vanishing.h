/*
 * The places where guests have made changes that end with the sandbox, such as /usr or a toolchain. What they made and
 * removed again is left out, and so are caches that tools fill by themselves. Zeroed is empty.
 */
#pragma once

#include "base/hash.h"
#include "policy/event.h"
#include "settings/settings.h"
#include "support/json.h"

struct vanishing {
    struct hash_table places; /* bounded */
};

/* For an EVENT_VANISHING. */
void vanishing_take(struct vanishing *vanishing, const struct event *event, const struct strings *secrets);

/* One line that names the topmost places, if there are any, and says how to keep such changes. None under --rm. */
void vanishing_explain(const struct vanishing *vanishing, const struct settings *settings, struct strings *lines);
/* The sorted places, as --result gives them. */
json_t *vanishing_to_json(const struct vanishing *vanishing);

void vanishing_free(struct vanishing *vanishing);

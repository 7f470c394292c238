/* Reading the JSON of the OCI specification. Each function returns 0, or -1 with `error` filled in. */
#pragma once

#include "base/error.h"
#include "support/json.h"
#include "support/strings.h"

/* An object, without the members that are null. "-" is standard input. A new reference, or NULL. */
json_t *config_load(const char *path, struct error *error);

/* jansson's json_unpack(). A missing `object` counts as an empty one, and `what` names it in a message. */
int config_unpack(const json_t *object, const char *what, struct error *error, const char *format, ...);

/* A missing list counts as an empty one. */
int config_strings(const json_t *object, const char *key, struct strings *strings, struct error *error);

/* A value from 0 to UINT32_MAX - 1, as ids are. A missing one is 0. */
int config_id(const json_t *value, const char *what, uint32_t *id, struct error *error);

/* The member of a member. Borrowed, or NULL. */
static inline json_t *config_at(const json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}

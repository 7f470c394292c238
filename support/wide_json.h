/* JSON whose numbers may be any 64 bits, as limits and syscall arguments are. jansson stops at 2^63. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* json_loads(), but a number of more than 18 digits becomes a string. */
json_t *json_load_with_wide_numbers(const char *text, json_error_t *mistake);

/* Reads either form, and leaves `*value` alone if the key is missing. Returns 0, or -1 with `error` filled in. */
int json_read_wide_number(const json_t *object, const char *key, uint64_t most, uint64_t *value, struct error *error);

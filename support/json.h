/* What we add to jansson. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

static inline void json_decref_variable(json_t **value)
{
    json_decref(*value);
}
#define AUTO_JSON CLEANUP(json_decref_variable)

/*
 * Use it in place of json_load*(), which drop a byte of the text and go on if one allocation fails. After NULL,
 * errno is ENOMEM or EINVAL. For one thread only.
 */
json_t *json_parse(const char *text, size_t size, size_t flags, json_error_t *mistake);

/* A string from any bytes: those that are not UTF-8 are spelt \xNN. NULL gives null. */
json_t *json_from_bytes(const char *bytes, size_t size);
json_t *json_from_text(const char *text);
/* An array of such strings, from a NULL-terminated list. */
json_t *json_from_texts(const char *const *texts);

/* The present time in RFC 3339's form, with 1 to 9 decimals. */
json_t *json_time_now(int decimals);
json_t *json_from_time(int64_t nanoseconds, int decimals);

/* The string under a key, or `fallback`. */
const char *json_text_at(const json_t *object, const char *key, const char *fallback);
/* The integer under a key, or 0. */
json_int_t json_integer_at(const json_t *object, const char *key);

/* The member under a key, borrowed, which `make` makes if there is none. NULL unless `object` is one. */
json_t *json_ensure_member(json_t *object, const char *key, json_t *(*make)(void));
/* A missing list is an empty one. Returns 0, or -1 with `error` filled in. */
int json_read_list(const json_t *object, const char *key, const json_t **list, struct error *error);

/* Writes the value and a newline, with jansson's JSON_* flags. Returns 0 or a negative errno: -ENOMEM for NULL. */
MUST_USE int json_write_line(int fd, const json_t *value, size_t flags);
/* The same, to a buffer. */
void json_append_line(struct buffer *buffer, const json_t *value, size_t flags);
/* Prints the value, indented, drops the reference, and returns a command's exit status. */
int json_print(json_t *value);

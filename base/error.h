/* A failure for a person to read: it names the thing, the cause and the cure. */
#pragma once

#include "base/macros.h"

struct error {
    char message[1024];
};

/* Each returns -1, so that `return error_set(...)` works. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Ends the message with ": " and the text of `code`, an errno of either sign. */
int error_set_errno(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);
/* Puts context and ": " before the message that is there. */
int error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The lower-case text of an errno of either sign, in `text`, which it returns. Opens no locale file. */
const char *errno_text(int code, char text[static 64]);

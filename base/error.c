#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *errno_text(int code, char text[static 64])
{
    const char *known = strerrordesc_np(abs(code));

    if (!known) {
        snprintf(text, 64, "error %d", abs(code));
        return text;
    }
    snprintf(text, 64, "%s", known);
    text[0] = (char)tolower((unsigned char)text[0]);
    return text;
}

/* The arguments and `cause` may point into the message that this replaces. */
__attribute__((format(printf, 3, 0))) static int compose(struct error *error, const char *cause, const char *format,
                                                         va_list arguments)
{
    struct error composed;

    vsnprintf(composed.message, sizeof composed.message, format, arguments);
    if (cause) {
        strncat(composed.message, ": ", sizeof composed.message - strlen(composed.message) - 1);
        strncat(composed.message, cause, sizeof composed.message - strlen(composed.message) - 1);
    }
    *error = composed;
    return -1;
}

int error_set(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int result = compose(error, NULL, format, arguments);
    va_end(arguments);
    return result;
}

int error_set_errno(struct error *error, int code, const char *format, ...)
{
    char text[64];
    va_list arguments;

    va_start(arguments, format);
    int result = compose(error, errno_text(code, text), format, arguments);
    va_end(arguments);
    return result;
}

int error_prefix(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int result = compose(error, error->message, format, arguments);
    va_end(arguments);
    return result;
}

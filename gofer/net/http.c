#include "gofer/net/http.h"

#include <stdlib.h>
#include <string.h>

#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_LETTERS UPPER_CASE "abcdefghijklmnopqrstuvwxyz" DIGITS "-_"

/* We give these ourselves, or they would make the proxy answer for itself or stay open. */
static const char *const dropped_headers[] = {
    "host", "connection", "keep-alive", "upgrade", "max-forwards", "proxy-connection", "proxy-authorization",
};

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

/* The length of the line, which holds no control character but tabs and ends in CR LF; or -1. */
static long line_length(const char *line)
{
    long length = 0;

    while ((uint8_t)line[length] >= ' ' || line[length] == '\t')
        length++;
    return strncmp(line + length, "\r\n", 2) == 0 ? length : -1;
}

static bool rewrite_first_line(const char *line, const char *target, struct buffer *request)
{
    int method_length = strspn(line, UPPER_CASE);

    if (method_length == 0 || strncmp(line + method_length, " /", 2) != 0 || is_word(line, method_length, "TRACE") ||
        is_word(line, method_length, "TRACK") || is_word(line, method_length, "CONNECT"))
        return false;
    const char *path = line + method_length + 1;
    const char *version = path + strcspn(path, " \t\r");
    if (strncmp(version, " HTTP/1.1\r\n", 11) != 0 && strncmp(version, " HTTP/1.0\r\n", 11) != 0)
        return false;

    int host_length = strrchr(target, ':') - target;
    buffer_format(request, "%.*s http://%.*s%.*s\r\nHost: %.*s\r\n", method_length, line, host_length, target,
                  (int)line_length(path), path, host_length, target);
    return true;
}

static bool parse_length(const char *value, uint64_t *size)
{
    value += strspn(value, " \t");
    size_t digits = strspn(value, DIGITS);

    *size = strtoull(value, NULL, 10);
    return digits > 0 && digits < 16 && value[digits] == '\r';
}

static bool is_dropped(const char *name, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(dropped_headers); i++)
        if (is_word(name, length, dropped_headers[i]))
            return true;
    return false;
}

bool http_rewrite_request(const char *head, const char *target, const char *authorization, struct buffer *request,
                          uint64_t *body_size)
{
    long length = line_length(head);
    bool has_length = false;

    *body_size = 0;
    if (length < 0 || !rewrite_first_line(head, target, request))
        return false;
    for (const char *line = head + length + 2; (length = line_length(line)) > 0; line += length + 2) {
        size_t name_length = strspn(line, NAME_LETTERS);

        if (name_length == 0 || line[name_length] != ':' || is_word(line, name_length, "transfer-encoding"))
            return false;
        if (is_word(line, name_length, "content-length")) {
            if (has_length || !parse_length(line + name_length + 1, body_size))
                return false;
            has_length = true;
        }
        if (!is_dropped(line, name_length))
            buffer_append(request, line, length + 2);
    }
    if (*body_size > 0 && (strncmp(head, "GET ", 4) == 0 || strncmp(head, "HEAD ", 5) == 0))
        return false;
    buffer_format(request, "%sConnection: close\r\n\r\n", authorization);
    return length == 0 && !request->failed;
}

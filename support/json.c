#include "support/json.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "support/say.h"

static json_malloc_t usual_malloc;
static bool has_run_out;

static void *malloc_until_failure(size_t size)
{
    void *block = has_run_out ? NULL : usual_malloc(size);

    has_run_out = !block;
    return block;
}

json_t *json_parse(const char *text, size_t size, size_t flags, json_error_t *mistake)
{
    json_free_t usual_free;

    json_get_alloc_funcs(&usual_malloc, &usual_free);
    json_set_alloc_funcs(malloc_until_failure, usual_free);
    has_run_out = false;

    json_t *value = json_loadb(text, size, flags, mistake);
    json_set_alloc_funcs(usual_malloc, usual_free);
    if (has_run_out)
        json_decref(TAKE(value));
    errno = has_run_out ? ENOMEM : EINVAL;
    return value;
}

json_t *json_from_bytes(const char *bytes, size_t size)
{
    json_t *valid = json_stringn(bytes, size);
    if (valid)
        return valid;

    AUTO_BUFFER struct buffer text = { 0 };
    for (size_t at = 0; at < size;) {
        size_t length = utf8_decode(bytes + at, size - at, &(uint32_t){ 0 });

        if (length)
            buffer_append(&text, bytes + at, length);
        else
            buffer_format(&text, "\\x%02x", (uint8_t)bytes[at]);
        at += MAX(length, 1);
    }
    return text.failed ? NULL : json_stringn(buffer_text(&text), text.size);
}

json_t *json_from_text(const char *text)
{
    return text ? json_from_bytes(text, strlen(text)) : json_null();
}

json_t *json_from_texts(const char *const *texts)
{
    json_t *list = json_array();

    for (; *texts; texts++)
        json_array_append_new(list, json_from_text(*texts));
    return list;
}

json_t *json_time_now(int decimals)
{
    return json_from_time(clock_now(CLOCK_REALTIME), decimals);
}

json_t *json_from_time(int64_t nanoseconds, int decimals)
{
    struct timespec now = ns_to_timespec(nanoseconds);
    char seconds[32], fraction[32];

    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &(struct tm){ 0 }));
    snprintf(fraction, sizeof fraction, "%09ld", now.tv_nsec);
    return json_sprintf("%s.%.*sZ", seconds, decimals, fraction);
}

const char *json_text_at(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : fallback;
}

json_int_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int append_piece(const char *piece, size_t size, void *buffer)
{
    buffer_append(buffer, piece, size);
    return 0;
}

void json_append_line(struct buffer *buffer, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, append_piece, buffer, flags | JSON_REAL_PRECISION(9)) < 0)
        buffer->failed = true;
    buffer_append_char(buffer, '\n');
}

int json_write_line(int fd, const json_t *value, size_t flags)
{
    AUTO_BUFFER struct buffer line = { 0 };

    json_append_line(&line, value, flags);
    return line.failed ? -ENOMEM : host_write_all(fd, line.data, line.size);
}

int json_print(json_t *value)
{
    struct error error;
    int result = json_write_line(STDOUT_FILENO, value, JSON_INDENT(2));

    json_decref(value);
    if (result == 0)
        return 0;
    error_set_errno(&error, result, "cannot write to standard output");
    return say_failure(&error);
}

json_t *json_ensure_member(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

int json_read_list(const json_t *object, const char *key, const json_t **list, struct error *error)
{
    *list = json_object_get(object, key);
    return !*list || json_is_null(*list) || json_is_array(*list) ? 0 : error_set(error, "\"%s\" must be a list", key);
}

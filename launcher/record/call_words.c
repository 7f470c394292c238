#include "launcher/record/call_words.h"

#include <string.h>

#include "platform/platform.h"

#define LAST_ERRNO 4095
#define LARGEST_DECIMAL (INT64_C(1) << 40) /* a larger result is an address */

const char *call_error_name(const struct decoded_call *call)
{
    if (!call->has_result || call->result >= 0 || call->result < -LAST_ERRNO)
        return NULL;
    if (call->result <= -ERESTARTSYS && call->result >= -ERESTART_RESTARTBLOCK)
        return "ERESTART";
    const char *name = strerrorname_np((int)-call->result);
    return name ? name : "EUNKNOWN";
}

void call_append_result(struct buffer *text, const struct decoded_call *call)
{
    const char *name = call_error_name(call);

    if (!call->has_result)
        buffer_append_text(text, " = ?");
    else if (name && call->result <= -ERESTARTSYS)
        buffer_format(text, " = ? %s (interrupted by a signal)", name);
    else if (name)
        buffer_format(text, " = -1 %s (%s)", name, strerrordesc_np((int)-call->result) ?: "unknown");
    else
        buffer_format(text, call->result > LARGEST_DECIMAL ? " = %#lx" : " = %ld", call->result);
    if (call->is_injected)
        buffer_append_text(text, " (INJECTED)");
}

void call_append(struct buffer *text, const struct decoded_call *call)
{
    buffer_format(text, "%s(", call->name);
    for (uint32_t i = 0; i < call->argument_count; i++)
        buffer_format(text, "%s%s", i ? ", " : "", call->arguments[i]);
    buffer_append_char(text, ')');
}

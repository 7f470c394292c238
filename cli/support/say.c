#include "cli/support/say.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"

void say(const char *format, ...)
{
    static const char last_resort[] = "agentsentry: out of memory\n";
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_BUFFER struct buffer line = { 0 };
    va_list arguments;

    va_start(arguments, format);
    buffer_vformat(&text, format, arguments);
    va_end(arguments);
    buffer_append_text(&line, "agentsentry: ");
    buffer_append_printable(&line, buffer_text(&text), text.size);
    buffer_append_char(&line, '\n');
    if (text.failed || line.failed)
        host_write_all(STDERR_FILENO, last_resort, sizeof(last_resort) - 1);
    else
        host_write_all(STDERR_FILENO, line.data, line.size);
}

int say_failure(const struct error *error)
{
    say("%s", error->message);
    return EXIT_OUR_FAILURE;
}

int finish_output(int status)
{
    struct error error;

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    error_set_errno(&error, errno, "cannot write to standard output");
    return say_failure(&error);
}

static bool is_plain_word(const char *word)
{
    for (const char *next = word; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr("_-+=:,./@%", *next))
            return false;
    return *word;
}

void append_shell_word(struct buffer *buffer, const char *word)
{
    if (is_plain_word(word)) {
        buffer_append_text(buffer, word);
        return;
    }
    buffer_append_char(buffer, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(buffer, "'\\''");
        else
            buffer_append_char(buffer, *word);
    }
    buffer_append_char(buffer, '\'');
}

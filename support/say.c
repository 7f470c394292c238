#include "support/say.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/host.h"

int exit_code_of(int status)
{
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

__attribute__((format(printf, 2, 0))) static void append_line(struct buffer *line, const char *format,
                                                              va_list arguments)
{
    AUTO_BUFFER struct buffer text = { 0 };

    buffer_vformat(&text, format, arguments);
    buffer_append_printable(line, buffer_text(&text), text.size);
    buffer_append_char(line, '\n');
    line->failed |= text.failed;
}

void say(const char *format, ...)
{
    static const char last_resort[] = "agentsentry: out of memory\n";
    AUTO_BUFFER struct buffer line = { 0 };
    va_list arguments;

    buffer_append_text(&line, "agentsentry: ");
    va_start(arguments, format);
    append_line(&line, format, arguments);
    va_end(arguments);
    if (line.failed)
        host_write_all(STDERR_FILENO, last_resort, sizeof(last_resort) - 1);
    else
        host_write_all(STDERR_FILENO, line.data, line.size);
}

void print_line(const char *format, ...)
{
    AUTO_BUFFER struct buffer line = { 0 };
    va_list arguments;

    va_start(arguments, format);
    append_line(&line, format, arguments);
    va_end(arguments);
    fputs(line.failed ? "(out of memory)\n" : line.data, stdout);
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

void append_literal_glob(struct buffer *glob, const char *path)
{
    for (; *path; path++) {
        if (strchr("*?[\\", *path))
            buffer_append_char(glob, '\\');
        buffer_append_char(glob, *path);
    }
}

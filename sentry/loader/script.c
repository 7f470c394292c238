/* Reads a #! line by Linux's rules. */
#include "sentry/loader/script.h"

#include <string.h>

#define BLANKS " \t"

bool is_script(const char *head, size_t size)
{
    return size >= 2 && head[0] == '#' && head[1] == '!';
}

int script_parse(struct script_line *line, const char *head, size_t size)
{
    size_t kept = MIN(size, sizeof(line->text) - 1);
    memcpy(line->text, head, kept);
    line->text[kept] = '\0';

    char *end = strchrnul(line->text, '\n');
    bool is_cut = end == line->text + kept && size > kept && !strchr(BLANKS "\n", head[kept]);
    *end = '\0';

    char *name = line->text + 2 + strspn(line->text + 2, BLANKS);
    char *name_end = name + strcspn(name, BLANKS);
    /* An argument may be cut short, but half of a path could name another program. */
    if (name == name_end || (is_cut && name_end == end))
        return -ENOEXEC;

    while (end[-1] == ' ' || end[-1] == '\t')
        *--end = '\0';
    char *argument = name_end + strspn(name_end, BLANKS);
    line->argument = *argument ? argument : NULL;
    *name_end = '\0';
    line->interpreter = name;
    return 0;
}

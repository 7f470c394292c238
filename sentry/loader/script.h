/* The #! line of a script. */
#pragma once

#include "base/macros.h"

/* Linux looks no further. */
#define SCRIPT_LINE_SIZE 256

struct script_line {
    const char *interpreter;
    const char *argument; /* all that follows the interpreter, as one word; or NULL */
    char text[SCRIPT_LINE_SIZE];
};

bool is_script(const char *head, size_t size);
/* `head` is the start of a file for which is_script holds. 0 or -ENOEXEC. */
int script_parse(struct script_line *line, const char *head, size_t size);

/* Writes a guest's text as text: whatever it holds, it neither steers a terminal nor is taken for a patch to apply. */
#pragma once

#include "review/git/git.h"
#include "secrets/text/slice.h"

struct git_page {
    FILE *out;
    struct git_style style;
};

void git_page_heading(const struct git_page *page, const char *format, ...) PRINTF_LIKE(2);
/* Lines of git's output. The patch of a file that is mostly not text becomes one line. */
void git_page_text(const struct git_page *page, struct slice text);

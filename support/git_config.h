/* The syntax of git's settings files, as git-config(1) gives it. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

struct git_setting {
    const char *section, *key; /* in lower case */
    const char *subsection;    /* or NULL */
    const char *value;         /* with no quotes or escapes left; NULL for a bare key, which means true */
};

/* Calls `take` for each setting before the first error of syntax. It follows no include. Returns 0 or -ENOMEM. */
MUST_USE int git_config_parse(const char *text, void (*take)(void *context, const struct git_setting *setting),
                              void *context);

/* A settings file that is being made. A zeroed one is empty. Failure sticks. */
struct git_config {
    struct list lines;
    size_t count;
    bool failed;
};

/*
 * Adds a setting in place of any of that name, since `git config NAME VALUE` refuses a name that is there twice.
 * Settings are sorted by `rank`, but none passes one whose rank is 0, which is for includes and replaces nothing.
 */
void git_config_set(struct git_config *config, const struct git_setting *setting, size_t rank);

/* Appends the file to `text`, and frees `config`. */
void git_config_finish(struct git_config *config, struct buffer *text);

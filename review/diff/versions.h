/* The two sides of a change as a reader is shown them: with secrets masked, and a link as its text. */
#pragma once

#include "review/changes.h"
#include "review/line_diff.h"

struct version {
    mode_t mode; /* of a file or a link, and otherwise 0 */
    int file;    /* -1 once the content is all in `content` */
    struct buffer content;
};

struct versions {
    struct version old, new;
};

#define NO_VERSIONS                    \
    {                                  \
        .old.file = -1, .new.file = -1 \
    }

/* Opens both sides and reads neither file. Content that both are known to share is left out. Returns 0 or a negative
 * errno. */
MUST_USE int versions_open(struct versions *versions, const struct change *change);
/* The same, and reads them. -EFBIG is a file too large for a patch. */
MUST_USE int versions_load(struct versions *versions, const struct change *change);
void versions_close(struct versions *versions);
#define AUTO_VERSIONS CLEANUP(versions_close)

/* A change is shown as text if either side has any. */
bool versions_are_binary(const struct versions *versions);

/* Splits loaded versions into lines, and marks those that differ. Returns 0 or -ENOMEM. */
MUST_USE int versions_compare(const struct versions *versions, struct lines *old, struct lines *new);

/* The mode that git records: 0644 or 0755 for a file, none for a link, and 0 for anything else. */
unsigned git_mode(mode_t mode);

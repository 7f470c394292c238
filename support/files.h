/* The launcher's own dealings with host files. Errors are negative errnos. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Appends all that a file or a pipe holds. Gives -EFBIG, without reading a regular file, past `most` bytes. */
MUST_USE int read_whole_file(const char *path, size_t most, struct buffer *content);

/*
 * As read_whole_file(), for a file that a user saved. Gives UTF-8 with no byte order mark, whether the file is that or
 * marked UTF-16, and ends lines with LF, whether the file has that, CRLF or CR. Broken UTF-16 is -EILSEQ.
 */
MUST_USE int read_text_file(const char *path, size_t most, struct buffer *content);

/* Cuts the next line out of `*text`, without its LF or CRLF. NULL at the end. */
char *next_line(char **text);

/* One write to a file of /proc or of a cgroup. */
int write_control_file(const char *folder, const char *name, const char *format, ...) PRINTF_LIKE(3);
/* Appends such a file's text. */
int read_control_file(const char *folder, const char *name, struct buffer *text);

/*
 * Opens a log or a report for writing. It may hold a guest's command lines, so only its owner may read it, even if it
 * was there before. A stream, such as /dev/stderr, is left as it is.
 */
MUST_USE int open_record(const char *path, int flags);

/* Readers see the old content or the new, never a part. */
MUST_USE int replace_file(const char *path, const char *content, size_t size);

/* Like mkdir -p. */
MUST_USE int make_folders(const char *path, mode_t mode);
/* Whether the nearest folder that exists on the way down to an absolute path can be written. */
bool can_make_folders(const char *path);

/* Like rm -rf. Follows no link. */
MUST_USE int remove_tree(int parent, const char *name);

/* Whether `folder` has an entry at this relative path. */
bool folder_has(const char *folder, const char *name);
bool folder_has_entries(const char *folder);

/* Gives the length of the link at `path`, which is below PATH_MAX; 0 for anything else; or an error that ends the walk.
 */
typedef int link_reader(void *context, const char *path, char target[static PATH_MAX]);
/* Resolves a path from "/", one name at a time, in the tree whose links `read_link` reads. No name need exist. */
int walk_links(const char *path, char resolved[static PATH_MAX], link_reader *read_link, void *context);

/* Like realpath(), but the last name need not exist. */
MUST_USE int resolve_future_path(const char *path, char resolved[static PATH_MAX]);

/* Otherwise a socket of ours would take the place of a standard stream that the caller has closed. */
void fill_closed_streams(void);

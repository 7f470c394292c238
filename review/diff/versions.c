#include "review/diff/versions.h"

#include <unistd.h>

#include "base/host.h"
#include "review/diff/moves.h"
#include "review/diff/readable.h"
#include "review/future.h"
#include "review/masking.h"

#define FILE_MAX (256 * MIB)

unsigned git_mode(mode_t mode)
{
    if (S_ISREG(mode))
        return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
    return S_ISLNK(mode) ? S_IFLNK : 0;
}

/* An addition is never set against the host's file, which the guest was not shown. */
int versions_open(struct versions *versions, const struct change *change)
{
    struct version *old = &versions->old, *new = &versions->new;
    const struct masking *masking = change->masking;
    const struct change *before = change_moved_from(change) ?: change;
    int result = 0;

    old->mode = before->kind != CHANGE_ADDED && git_mode(before->host.st_mode) ? before->host.st_mode : 0;
    new->mode = git_mode(change_mode(change)) ? change_mode(change) : 0;
    if (change_has_same_content(change))
        return 0;
    if (S_ISLNK(old->mode))
        result = change_read_old_link(change, &old->content);
    else if (old->mode && masking)
        buffer_append(&old->content, masking->before.data, masking->before.size);
    else if (old->mode)
        result = old->file = change_open_old(before);
    if (S_ISLNK(new->mode))
        buffer_append_text(&new->content, change->held->link_text);
    else if (new->mode && masking)
        buffer_append(&new->content, masking->after.data, masking->after.size);
    else if (new->mode && result >= 0)
        result = new->file = change_open_new(change);
    return old->content.failed || new->content.failed ? -ENOMEM : MIN(result, 0);
}

static int read_version(struct version *version)
{
    return version->file < 0 ? 0 : read_and_close(take_fd(&version->file), FILE_MAX, &version->content);
}

int versions_load(struct versions *versions, const struct change *change)
{
    return versions_open(versions, change) ?: read_version(&versions->old) ?: read_version(&versions->new);
}

void versions_close(struct versions *versions)
{
    close_variable(&versions->old.file);
    close_variable(&versions->new.file);
    buffer_free(&versions->old.content);
    buffer_free(&versions->new.content);
}

enum content {
    CONTENT_EMPTY,
    CONTENT_BINARY,
    CONTENT_TEXT,
};

static enum content judge(const struct version *version)
{
    char head[BINARY_PROBE_BYTES];
    struct slice start = buffer_slice(&version->content);

    if (version->file >= 0) {
        ssize_t size = pread(version->file, head, sizeof(head), 0);
        start = slice_of(head, MAX(size, 0));
    }
    if (slice_size(start) == 0)
        return CONTENT_EMPTY;
    return looks_binary(start) ? CONTENT_BINARY : CONTENT_TEXT;
}

bool versions_are_binary(const struct versions *versions)
{
    enum content old = judge(&versions->old), new = judge(&versions->new);
    return MAX(old, new) == CONTENT_BINARY;
}

int versions_compare(const struct versions *versions, struct lines *old, struct lines *new)
{
    const struct buffer *before = &versions->old.content, *after = &versions->new.content;

    if (lines_split(old, buffer_text(before), before->size) < 0 ||
        lines_split(new, buffer_text(after), after->size) < 0)
        return -ENOMEM;
    return lines_compare(old, new);
}

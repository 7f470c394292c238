/* A change that the host already has is no change. That is also what lets an interrupted `apply` be run again. */
#include "review/compare.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "review/masking.h"

#define BLOCK_BYTES (64 * KIB)

/* The first place at or after `offset` where either file is not a hole, or `size`. */
static off_t next_data(int left, int right, off_t offset, off_t size)
{
    off_t in_left = lseek(left, offset, SEEK_DATA), in_right = lseek(right, offset, SEEK_DATA);
    return MIN(in_left < 0 ? size : in_left, in_right < 0 ? size : in_right);
}

bool same_bytes(int left, int right, off_t size)
{
    char left_block[BLOCK_BYTES], right_block[BLOCK_BYTES];

    for (off_t offset = 0; offset < size;) {
        long count = pread(left, left_block, sizeof(left_block), offset);
        if (count <= 0 || pread(right, right_block, count, offset) != count ||
            memcmp(left_block, right_block, count) != 0)
            return false;
        offset = offset + count < size ? next_data(left, right, offset + count, size) : size;
    }
    return true;
}

static bool is_on_host(const struct change *change, const struct buffer *text)
{
    AUTO_BUFFER struct buffer theirs = { 0 };
    AUTO_CLOSE int fd = change_open_old(change);

    return fd >= 0 && read_open_file(fd, text->size, &theirs) == 0 &&
           slice_equals(buffer_slice(&theirs), buffer_slice(text));
}

static bool same_content(const struct change *change)
{
    const struct held_change *held = change->held;

    if (change->masking && change->masking->restored.data)
        return is_on_host(change, &change->masking->restored);
    if (held->node.size != (uint64_t)change->host.st_size)
        return false;
    AUTO_CLOSE int theirs = change_open_old(change);
    if (theirs == -EACCES) /* a file that landed with no read permission has the time that we gave it */
        return timespec_to_ns(change->host.st_mtim) == held->node.mtime &&
               !held_version_matches(&held->base, &change->host);
    AUTO_CLOSE int ours = change_open_new(change);
    return ours >= 0 && theirs >= 0 && same_bytes(ours, theirs, change->host.st_size);
}

static bool same_link(const struct change *change)
{
    AUTO_BUFFER struct buffer text = { 0 };

    return change_read_old_link(change, &text) == 0 && strcmp(buffer_text(&text), change->held->link_text) == 0;
}

static bool host_has_it(const struct change *change)
{
    const struct held_change *held = change->held;
    mode_t mode = change->host.st_mode;

    if (S_ISLNK(mode) && S_ISLNK(change_mode(change)))
        return same_link(change);
    /* A folder that both sides made keeps the host's mode, unless it is one that `apply` has half made. */
    if (S_ISDIR(mode) && S_ISDIR(change_mode(change)) && held->kind == HELD_ADDED)
        return mode == change_mode(change) || mode != (change_mode(change) | S_IRWXU);
    if (mode != change_mode(change) && !(held->kind == HELD_MODIFIED && mode == held->node.mode))
        return false;
    return !S_ISREG(mode) || same_content(change);
}

static const char *find_conflict(const struct change *change)
{
    const struct held_change *held = change->held;
    bool makes_folder = S_ISDIR(change_mode(change));

    if (held->kind == HELD_ADDED && (!change->host.st_mode || (makes_folder && S_ISDIR(change->host.st_mode))))
        return NULL;
    /* The guest could not see a private key. Such a change lands only when it is named. */
    if (held->kind == HELD_ADDED && change->masking && change->masking->is_opaque)
        return NULL;
    if (held->kind == HELD_ADDED)
        return "the host has made a file of that name too";
    if (change->host.st_mode)
        return held_version_matches(&held->base, &change->host) ? NULL : "the host has changed it since";
    /* Putting a folder in place of a file, or the reverse, takes two steps, and `apply` may have ended between them. */
    return makes_folder || S_ISDIR(held->base.mode) ? NULL : "the host has deleted it since";
}

static bool can_land(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode);
}

static bool is_obstacle(const struct change *folder)
{
    return folder->is_unreachable ||
           (folder->held->kind == HELD_UNCHANGED && folder->host.st_mode && !S_ISDIR(folder->host.st_mode));
}

int compare_with_host(const struct change_set *set, struct change *change)
{
    struct held_change *held = change->held;
    const struct change *parent = change->parent;
    bool may_exist = !parent || S_ISDIR(parent->host.st_mode) || parent->conflict;

    int result = may_exist ? host_tree_status(&change->area->host, held->path, &change->host) : 0;
    if (result == -ENOMEM)
        return result;
    change->is_unreachable = parent && is_obstacle(parent);
    if (held->kind == HELD_UNCHANGED || (held->kind != HELD_DELETED && !can_land(held->node.mode)))
        return 0;
    if (masking_examine(set, change) < 0)
        return -ENOMEM;
    if (result == 0 && host_has_it(change)) {
        bool is_touched = S_ISREG(change->host.st_mode) && held_version_matches(&held->base, &change->host);
        change->kind = is_touched ? CHANGE_TOUCHED : CHANGE_NONE;
        return 0;
    }

    if (held->kind == HELD_DELETED)
        change->kind = CHANGE_DELETED;
    else
        change->kind = change->host.st_mode && held->kind == HELD_MODIFIED ? CHANGE_MODIFIED : CHANGE_ADDED;
    if (change->is_unreachable)
        change->conflict = "on the host, a folder above it has become a link or a file";
    else
        change->conflict = result < 0 ? "its folder on the host cannot be searched" : find_conflict(change);
    return 0;
}

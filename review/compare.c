/* A change that the host already has is no change. That is also what lets an interrupted `apply` be run again. */
#include "review/compare.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "policy/path_text.h"
#include "review/attributes.h"
#include "review/future.h"
#include "review/masking.h"
#include "review/merge.h"
#include "review/risk/risk.h"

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
    const struct held_entry *held = change->held;

    if (change->masking && change->masking->restored.data)
        return is_on_host(change, &change->masking->restored);
    if ((change->is_merged ? change->merged.size : held->node.size) != (uint64_t)change->host.st_size)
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
    const struct held_entry *held = change->held;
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

int change_read_host_text(const struct change *change, struct buffer *text)
{
    if (change->masking && !change->masking->before.data)
        return -ENODATA;
    if (change->masking) {
        buffer_append(text, change->masking->before.data, change->masking->before.size);
        return text->failed ? -ENOMEM : 0;
    }
    /* A change that cannot land, or that keeps the host's content, has no `masking` even if there are secrets. */
    AUTO_CLOSE int fd = change_open_old(change);
    if (fd >= 0 && change_has_host_secrets(change))
        return -ENODATA;
    return fd < 0 ? fd : read_open_file(fd, HELD_BASE_MAX, text);
}

int change_hash_host(const struct change *change, struct held_blob *blob)
{
    AUTO_BUFFER struct buffer text = { 0 };

    if (S_ISLNK(change->host.st_mode) || change->masking) {
        int result =
            S_ISLNK(change->host.st_mode) ? change_read_old_link(change, &text) : change_read_host_text(change, &text);
        *blob = (struct held_blob){ .size = text.size, .hash = result < 0 ? 0 : blob_hash(text.data, text.size) };
        return result;
    }
    AUTO_CLOSE int fd = S_ISREG(change->host.st_mode) ? change_open_old(change) : -ENODATA;
    *blob = (struct held_blob){ .size = (uint64_t)change->host.st_size };
    return fd < 0 ? fd : blob_hash_file(fd, blob->size, &blob->hash);
}

/* A checkout and a checkout back leave another file with the same content. */
static bool host_has_base(const struct change *change)
{
    const struct held_entry *held = change->held;
    struct held_blob host;

    if (held_version_matches(&held->base, &change->host))
        return true;
    /* A moved file was never read. A link to it, or an `apply --undo`, changes only its inode. */
    if (!held->original.hash && S_ISREG(change->host.st_mode) && !change->masking)
        return held_version_resembles(&held->base, &change->host);
    if (!held->original.hash || ((held->base.mode ^ change->host.st_mode) & S_IFMT) ||
        (!change->masking && held->original.size != (uint64_t)change->host.st_size))
        return false;
    return change_hash_host(change, &host) == 0 && host.hash == held->original.hash;
}

/* Each bit is as the side that changed it has it. */
static void merge_modes(struct change *change)
{
    const struct held_entry *held = change->held;
    mode_t host = change->host.st_mode;

    if (held->kind != HELD_MODIFIED || !S_ISREG(host) || !S_ISREG(held->node.mode) || !S_ISREG(held->base.mode) ||
        host == held->base.mode || host == held->node.mode)
        return;
    change->merged_mode = held->base.mode ^ ((host ^ held->base.mode) | (held->node.mode ^ held->base.mode));
}

/* Whether the host's text is a merge of the guest's edits with others, as an `apply` that was killed leaves it. */
static bool has_edits(struct slice base, struct slice ours, struct slice theirs)
{
    AUTO_BUFFER struct buffer without = { 0 }, again = { 0 };

    return merge_texts(ours, base, theirs, &without) == 0 &&
           merge_texts(base, ours, buffer_slice(&without), &again) == 0 && slice_equals(buffer_slice(&again), theirs);
}

int change_merge(const struct change *change, struct buffer *merged)
{
    const struct held_entry *held = change->held;
    const struct held_store *store = &change->area->set->holdings->store;
    AUTO_BUFFER struct buffer base = { 0 }, ours = { 0 }, theirs = { 0 };

    if (!held_is_file(held) || !S_ISREG(change->host.st_mode) || (held_has_base(held) && !S_ISREG(held->base.mode)))
        return -ENODATA;
    bool was_moved = held_borrows(held) && !change_keeps_content(change);
    int result = was_moved ? read_and_close(change_open_new(change), HELD_BASE_MAX, &ours)
                           : read_blob(store, &held->content, &ours);
    result = result ?: change_read_host_text(change, &theirs);
    bool has_base = result == 0 && read_blob(store, &held->original, &base) == 0;
    if (result < 0 || base.failed)
        return result == -ENOMEM || base.failed ? -ENOMEM : -ENODATA;
    if (!is_mergeable_text(buffer_slice(&base)) || !is_mergeable_text(buffer_slice(&ours)) ||
        !is_mergeable_text(buffer_slice(&theirs)))
        return -ENODATA;
    if (has_base && has_edits(buffer_slice(&base), buffer_slice(&ours), buffer_slice(&theirs))) {
        buffer_append(merged, buffer_text(&theirs), theirs.size);
        return merged->failed ? -ENOMEM : 0;
    }
    result = merge_texts(buffer_slice(&base), buffer_slice(&ours), buffer_slice(&theirs), merged);
    return result == 0 && !has_base ? 1 : result;
}

static int try_merge(const struct change_set *set, struct change *change)
{
    if (change->held->kind != HELD_MODIFIED || (change->git_path && !path_is_risky(change)))
        return 0;
    int result = change_merge(change, &change->merged);
    if (result != 0) {
        buffer_free(&change->merged);
        return result == -ENOMEM ? result : 0;
    }
    change->is_merged = true;
    masking_free(TAKE(change->masking));
    return masking_examine(set, change);
}

static const char *find_conflict(const struct change *change)
{
    const struct held_entry *held = change->held;
    bool makes_folder = S_ISDIR(change_mode(change));

    if (held->kind == HELD_ADDED && (!change->host.st_mode || (makes_folder && S_ISDIR(change->host.st_mode))))
        return NULL;
    /* The guest could not see a private key. Such a change lands only when it is named. */
    if (held->kind == HELD_ADDED && change->masking && change->masking->is_opaque)
        return NULL;
    if (held->kind == HELD_ADDED)
        return "the host has made a file of that name too";
    if (change->host.st_mode)
        return host_has_base(change) ? NULL : "the host has changed it since";
    /* Putting a folder in place of a file, or the reverse, takes two steps, and `apply` may have ended between them. */
    return makes_folder || S_ISDIR(held->base.mode) ? NULL : "the host has deleted it since";
}

static void compare_kept_content(struct change *change)
{
    const struct held_entry *held = change->held;
    bool has_moved = !held_version_resembles(&held->base, &change->host);
    bool changes_mode = held->node.mode != held->base.mode;

    change->alters_attributes = S_ISREG(change->host.st_mode) && attributes_differ(change);

    if (S_ISREG(change->host.st_mode) && change_mode(change) != change->host.st_mode &&
        held->node.mode != change->host.st_mode) {
        change->kind = CHANGE_MODIFIED;
    } else if (S_ISREG(change->host.st_mode) && (!has_moved || change->alters_attributes)) {
        change->kind = CHANGE_TOUCHED;
    } else if (S_ISREG(change->host.st_mode) || !changes_mode) {
        change->is_spent = true;
    } else {
        change->kind = CHANGE_MODIFIED;
        change->conflict = "the host has deleted it since";
        change->is_unreachable = change->host_has_moved = true;
    }
}

/* Returns whether the file that a moved one has its content from can be used. If not, the change is settled. */
static bool find_source(const struct change_set *set, struct change *change)
{
    struct held_entry *held = change->held;
    const char *source = held_nothing(held->source).path;
    struct stat status;

    if (host_tree_status(&change->area->host, source, &status) == 0 && S_ISREG(status.st_mode)) {
        held->node.size = (uint64_t)status.st_size;
        if (!area_hides(change->area, source) &&
            masking_judge(set, change->area, source, &status, -1).outcome <= SCREEN_CLEAN)
            return true;
        change->conflict = "it was moved from a file that has secrets now";
    } else if (S_ISREG(change->host.st_mode) && !held_version_matches(&held->base, &change->host)) {
        /* The host has moved it too, as an `apply` that was killed may have. */
        change->is_spent = true;
        return false;
    } else {
        change->conflict = "the host has deleted the file that it was moved from";
    }
    change->kind = CHANGE_ADDED;
    change->is_unreachable = change->lacks_source = change->host_has_moved = true;
    return false;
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
    struct held_entry *held = change->held;
    const struct change *parent = change->parent;
    bool may_exist = !parent || S_ISDIR(parent->host.st_mode) || parent->conflict;

    int result = may_exist ? host_tree_status(&change->area->host, held->path, &change->host) : 0;
    if (result == -ENOMEM)
        return result;
    change->is_unreachable = parent && is_obstacle(parent);
    if (held->kind == HELD_UNCHANGED || (held->kind != HELD_DELETED && !can_land(held->node.mode)))
        return 0;
    merge_modes(change);
    if (change_keeps_content(change) && result == 0) {
        compare_kept_content(change);
        return 0;
    }
    if (held_borrows(held) && !find_source(set, change))
        return 0;
    if (masking_examine(set, change) < 0)
        return -ENOMEM;
    if (result == 0 && host_has_it(change)) {
        bool is_touched = S_ISREG(change->host.st_mode) && held_version_matches(&held->base, &change->host);
        change->alters_attributes =
            (is_touched || (S_ISDIR(change->host.st_mode) && held->kind == HELD_MODIFIED)) && attributes_differ(change);
        change->kind = is_touched || change->alters_attributes ? CHANGE_TOUCHED : CHANGE_NONE;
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
    change->host_has_moved = change->conflict;
    if (change->conflict && try_merge(set, change) < 0)
        return -ENOMEM;
    if (change->is_merged) {
        change->conflict = NULL;
        change->kind = host_has_it(change) ? CHANGE_NONE : CHANGE_MODIFIED;
    }
    return 0;
}

/* Makes the tree that a stream describes. Below the target it only ever acts on one name in a folder that it holds. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "copy/stream.h"

/* Never a set-id bit. */
#define FILE_MODES ACCESSPERMS
#define FOLDER_MODES (ACCESSPERMS | S_ISVTX)

struct entry {
    enum record_type type;
    char name[NAME_MAX + 1];
    uint32_t mode;
    struct timespec mtime;
    uint64_t largest_size;
    const char *target; /* leads into the record */
};

/* Gives an entry, or the end of a folder. */
static bool receive_entry(struct copy_side *side, struct entry *entry)
{
    struct wire_reader record;

    *entry = (struct entry){ .type = stream_receive(side, &record) };
    if (entry->type == RECORD_FOLDER_END)
        return read_finished(&record) || stream_refuse(side);
    if (entry->type != RECORD_FOLDER && entry->type != RECORD_FILE && entry->type != RECORD_LINK)
        return stream_refuse(side);
    snprintf(entry->name, sizeof(entry->name), "%s", read_name(&record));
    entry->mode = read_u32(&record);
    entry->mtime.tv_sec = (time_t)read_u64(&record);
    entry->mtime.tv_nsec = read_u32(&record);
    if (entry->type == RECORD_FILE)
        entry->largest_size = read_u64(&record);
    if (entry->type == RECORD_LINK)
        entry->target = read_string(&record, PATH_MAX - 1);
    return (read_finished(&record) && entry->mtime.tv_nsec < NS_PER_SECOND && entry->largest_size <= INT64_MAX) ||
           stream_refuse(side);
}

static bool check(struct copy_side *side, long result)
{
    return result >= 0 || stream_complain(side, COPY_UNWRITABLE, result);
}

static bool write_all(struct copy_side *side, int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        long count = side->ops->pwrite(side, fd, bytes + done, size - done, (int64_t)(offset + done));

        if (!check(side, count ? count : -ENOSPC))
            return false;
        done += (size_t)count;
    }
    return true;
}

/* Returns whether the copy can go on, which it can without a file that the other side has dropped. */
static bool fill_file(struct copy_side *side, int fd, const struct entry *entry, bool *is_whole)
{
    struct wire_reader record;
    enum record_type type;
    uint64_t end = 0;

    while ((type = stream_receive(side, &record)) == RECORD_DATA) {
        size_t size;
        uint64_t offset = read_u64(&record);
        const uint8_t *bytes = read_bytes(&record, &size);

        if (!read_finished(&record) || size == 0 || offset < end || offset > entry->largest_size ||
            size > entry->largest_size - offset)
            return stream_refuse(side);
        if (!write_all(side, fd, bytes, size, offset))
            return false;
        end = offset + size;
    }
    if (type == RECORD_FILE_DROPPED)
        return true;

    uint64_t size = read_u64(&record);
    if (type != RECORD_FILE_END || !read_finished(&record) || size < end || size > entry->largest_size)
        return stream_refuse(side);
    *is_whole = (size == end || check(side, side->ops->ftruncate(side, fd, (int64_t)size))) &&
                check(side, side->ops->fchmod(side, fd, entry->mode & FILE_MODES));
    return *is_whole;
}

static void choose_temporary_name(char name[static NAME_MAX])
{
    uint64_t number;

    host_random(&number, sizeof(number));
    snprintf(name, NAME_MAX, ".agentsentry-cp-%016" PRIx64, number);
}

/* A file or a link is made under another name, and then takes the place of any file or link that has its own. */
static bool unpack_leaf(struct copy_side *side, int folder, const struct entry *entry)
{
    const struct copy_ops *ops = side->ops;
    char temporary[NAME_MAX];
    bool is_link = entry->type == RECORD_LINK, is_whole = is_link, goes_on = true;
    struct stat there;

    if (ops->stat(side, folder, entry->name, &there) == 0 && !S_ISREG(there.st_mode) && !S_ISLNK(there.st_mode))
        return stream_complain(side, S_ISDIR(there.st_mode) ? COPY_FOLDER_IN_THE_WAY : COPY_SPECIAL, 0);

    choose_temporary_name(temporary);
    int made = is_link ? ops->symlink(side, folder, temporary, entry->target)
                       : ops->open(side, folder, temporary, O_WRONLY | O_CREAT | O_EXCL);
    if (!check(side, made))
        return false;
    if (!is_link) {
        goes_on = fill_file(side, made, entry, &is_whole);
        ops->close(side, made);
    }
    if (is_whole && check(side, ops->set_mtime(side, folder, temporary, entry->mtime)) &&
        check(side, ops->rename(side, folder, temporary, entry->name)))
        return true;
    ops->unlink(side, folder, temporary);
    return goes_on && !is_whole;
}

static bool unpack_entry(struct copy_side *side, int folder, const struct entry *entry, unsigned depth);

static bool unpack_contents(struct copy_side *side, int folder, unsigned depth)
{
    struct entry entry;

    while (receive_entry(side, &entry)) {
        if (entry.type == RECORD_FOLDER_END)
            return true;

        size_t above = stream_enter(side, entry.name);
        if (!unpack_entry(side, folder, &entry, depth + 1))
            return false;
        stream_leave(side, above);
    }
    return false;
}

static bool unpack_entry(struct copy_side *side, int folder, const struct entry *entry, unsigned depth)
{
    const struct copy_ops *ops = side->ops;

    if (entry->type != RECORD_FOLDER)
        return unpack_leaf(side, folder, entry);
    if (depth == COPY_DEEPEST)
        return stream_refuse(side);

    int made = ops->mkdir(side, folder, entry->name);
    bool is_new = made == 0;
    if (made != -EEXIST && !check(side, made))
        return false;

    int fd = ops->open(side, folder, entry->name, O_DIRECTORY | (is_new ? O_RDONLY : O_PATH));
    if (fd == -ENOTDIR || fd == -ELOOP)
        return stream_complain(side, COPY_FILE_IN_THE_WAY, 0);
    if (!check(side, fd))
        return false;

    bool goes_on = unpack_contents(side, fd, depth);
    if (goes_on && is_new)
        goes_on = check(side, ops->fchmod(side, fd, entry->mode & FOLDER_MODES)) &&
                  check(side, ops->set_mtime(side, folder, entry->name, entry->mtime));
    ops->close(side, fd);
    return goes_on;
}

struct last_name {
    const char *start;
    int length;
};

/* Without the slashes after it. */
static struct last_name last_name_of(const char *path, size_t size)
{
    while (size > 0 && path[size - 1] == '/')
        size--;

    const char *slash = memrchr(path, '/', size);
    const char *start = slash ? slash + 1 : path;
    return (struct last_name){ start, (int)(path + size - start) };
}

/* "", "." and ".." name a folder's contents, and give it no name. */
static bool is_nameless(struct last_name name)
{
    return name.length <= 2 && strncmp(name.start, "..", (size_t)name.length) == 0;
}

/* Follows links, as the user would expect of a path. */
static int open_folder(struct copy_side *side, const char *path, size_t length)
{
    AUTO_BUFFER struct buffer followed = { 0 };

    buffer_format(&followed, "%.*s%s", (int)length, path, length ? "/" : ".");
    return followed.failed ? -ENOMEM : side->ops->open(side, AT_FDCWD, followed.data, O_PATH | O_DIRECTORY);
}

static bool unpack_as(struct copy_side *side, int folder, struct entry *top, struct last_name name)
{
    if (name.length > NAME_MAX || is_nameless(name))
        return check(side, name.length > NAME_MAX ? -ENAMETOOLONG : -ENOENT);
    snprintf(top->name, sizeof(top->name), "%.*s", name.length, name.start);
    return unpack_entry(side, folder, top, 0);
}

static bool unpack_into(struct copy_side *side, int folder, struct entry *top, const char *source, const char *target)
{
    struct last_name name = last_name_of(source, strlen(source));
    char shown[NAME_MAX + 1];
    struct stat status;

    /* An earlier copy may have brought that link out of a sandbox. */
    if (side->tell && side->ops->stat(side, AT_FDCWD, target, &status) == 0 && S_ISLNK(status.st_mode))
        return stream_complain(side, COPY_TARGET_IS_LINK, 0);
    if (is_nameless(name))
        return top->type == RECORD_FOLDER ? unpack_contents(side, folder, 0) : stream_refuse(side);
    snprintf(shown, sizeof(shown), "%.*s", name.length, name.start);
    stream_enter(side, shown);
    return unpack_as(side, folder, top, name);
}

/* The target is no folder, and `why_not` is the negative errno that says so. */
static bool unpack_at(struct copy_side *side, struct entry *top, const char *target, int why_not)
{
    struct last_name name = last_name_of(target, strlen(target));

    if (name.length == 1 && name.start[0] == '.')
        name = last_name_of(target, (size_t)(name.start - target));
    bool must_be_folder = name.start[name.length] == '/';
    if ((why_not != -ENOENT && why_not != -ENOTDIR && why_not != -ELOOP) ||
        (must_be_folder && top->type != RECORD_FOLDER))
        return check(side, why_not);

    int parent = open_folder(side, target, (size_t)(name.start - target));
    if (!check(side, parent))
        return false;

    bool is_done = unpack_as(side, parent, top, name);
    side->ops->close(side, parent);
    return is_done;
}

bool copy_unpack(struct copy_side *side, const char *source, const char *target)
{
    struct entry top;

    if (stream_begin(side, target) && receive_entry(side, &top) &&
        (top.type != RECORD_FOLDER_END || stream_refuse(side))) {
        int folder = open_folder(side, target, strlen(target));

        if (folder < 0) {
            unpack_at(side, &top, target, folder);
        } else {
            unpack_into(side, folder, &top, source, target);
            side->ops->close(side, folder);
        }
    }
    return stream_end(side);
}

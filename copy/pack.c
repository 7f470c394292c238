/* Walks a tree and sends it. It follows no link, and opens only what it has seen to be a file or a folder. */
#include <fcntl.h>
#include <string.h>

#include "base/memory.h"
#include "copy/stream.h"

/* A file of /proc claims to be empty, so such a file is read to its end or to this. Any other, to its size at first. */
#define LARGEST_UNSIZED_FILE (16 * MIB)

struct packer {
    struct copy_side *side;
    uint8_t *chunk;
    unsigned depth;
};

static struct wire_writer begin_entry(const struct packer *packer, enum record_type type, const char *name,
                                      const struct stat *status)
{
    struct wire_writer record = stream_record(packer->side, type);

    write_string(&record, packer->depth ? name : "top");
    write_u32(&record, status->st_mode & ALLPERMS);
    write_u64(&record, (uint64_t)status->st_mtim.tv_sec);
    write_u32(&record, (uint32_t)status->st_mtim.tv_nsec);
    return record;
}

static void send_mark(struct copy_side *side, enum record_type type)
{
    struct wire_writer record = stream_record(side, type);

    stream_send(side, &record);
}

/* Returns the size that the file turned out to have, or a negative errno. */
static int64_t send_data(const struct packer *packer, int fd, int64_t size, bool may_have_holes)
{
    struct copy_side *side = packer->side;

    for (int64_t offset = 0; offset < size && !side->stream_error;) {
        int64_t data = may_have_holes ? side->ops->seek_data(side, fd, offset) : offset;
        if (data == -ENXIO || data >= size)
            break;
        offset = MAX(offset, data);

        long count = side->ops->pread(side, fd, packer->chunk, MIN((size_t)(size - offset), COPY_CHUNK_BYTES), offset);
        if (count <= 0)
            return count < 0 ? count : offset;

        struct wire_writer record = stream_record(side, RECORD_DATA);
        write_u64(&record, (uint64_t)offset);
        write_bytes(&record, packer->chunk, (size_t)count);
        stream_send(side, &record);
        offset += count;
    }
    return size;
}

static int pack_file(const struct packer *packer, int fd, const char *name, const struct stat *status)
{
    struct copy_side *side = packer->side;
    struct wire_writer record = begin_entry(packer, RECORD_FILE, name, status);
    int64_t size = status->st_size > 0 ? status->st_size : (int64_t)LARGEST_UNSIZED_FILE;

    write_u64(&record, (uint64_t)size);
    stream_send(side, &record);
    size = send_data(packer, fd, size, status->st_size > (int64_t)COPY_CHUNK_BYTES);
    if (size < 0) {
        stream_complain(side, COPY_UNREADABLE, size);
        send_mark(side, RECORD_FILE_DROPPED);
        return 0;
    }
    record = stream_record(side, RECORD_FILE_END);
    write_u64(&record, (uint64_t)size);
    stream_send(side, &record);
    return 0;
}

static int pack_link(const struct packer *packer, int folder, const char *name, const struct stat *status)
{
    char *target = (char *)packer->chunk;
    long length = packer->side->ops->readlink(packer->side, folder, name, target);

    if (length < 0 || length >= PATH_MAX)
        return length < 0 ? (int)length : -ENAMETOOLONG;
    target[length] = '\0';

    struct wire_writer record = begin_entry(packer, RECORD_LINK, name, status);
    write_string(&record, target);
    stream_send(packer->side, &record);
    return 0;
}

static void pack_entry(struct packer *packer, int folder, const char *name);

static int pack_folder(struct packer *packer, int fd, const char *name, const struct stat *status)
{
    struct copy_side *side = packer->side;
    AUTO_BUFFER struct buffer names = { 0 };
    int result = side->ops->list(side, fd, &names);

    if (result < 0 || names.failed)
        return result < 0 ? result : -ENOMEM;

    struct wire_writer record = begin_entry(packer, RECORD_FOLDER, name, status);
    stream_send(side, &record);
    packer->depth++;
    for (size_t at = 0; at < names.size && !side->stream_error; at += strlen(names.data + at) + 1) {
        size_t above = stream_enter(side, names.data + at);

        pack_entry(packer, fd, names.data + at);
        stream_leave(side, above);
    }
    packer->depth--;
    send_mark(side, RECORD_FOLDER_END);
    return 0;
}

/* The name may lead to something else by now, so what counts is what was opened. */
static int open_and_pack(struct packer *packer, int folder, const char *name, mode_t type)
{
    struct copy_side *side = packer->side;
    struct stat status;
    int fd = side->ops->open(side, folder, name, O_RDONLY | (type == S_IFDIR ? O_DIRECTORY : 0));
    if (fd < 0)
        return fd;

    int result = side->ops->stat(side, fd, "", &status);
    if (result == 0 && (status.st_mode & S_IFMT) != type)
        result = -ESTALE;
    if (result == 0)
        result = type == S_IFDIR ? pack_folder(packer, fd, name, &status) : pack_file(packer, fd, name, &status);
    side->ops->close(side, fd);
    return result;
}

static void pack_entry(struct packer *packer, int folder, const char *name)
{
    struct copy_side *side = packer->side;
    struct stat status = { 0 };
    int result = side->ops->stat(side, folder, name, &status);
    mode_t type = result == 0 ? status.st_mode & S_IFMT : 0;

    if (type == S_IFDIR && packer->depth == COPY_DEEPEST)
        stream_complain(side, COPY_TOO_DEEP, 0);
    else if (type == S_IFDIR || type == S_IFREG)
        result = open_and_pack(packer, folder, name, type);
    else if (type == S_IFLNK)
        result = pack_link(packer, folder, name, &status);
    else if (result == 0)
        stream_complain(side, packer->depth ? COPY_SKIPPED : COPY_SPECIAL, 0);

    bool has_gone = result == -ENOENT && packer->depth > 0;
    if (result < 0 && !has_gone)
        stream_complain(side, COPY_UNREADABLE, result);
}

bool copy_pack(struct copy_side *side, const char *source)
{
    AUTO_FREE uint8_t *chunk = mem_alloc_raw(COPY_CHUNK_BYTES);

    if (!stream_begin(side, source))
        return stream_end(side);
    if (chunk)
        pack_entry(&(struct packer){ .side = side, .chunk = chunk }, AT_FDCWD, source);
    else
        stream_complain(side, COPY_UNREADABLE, ENOMEM);
    return stream_end(side);
}

#include "store/entry.h"

#include <linux/limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

#define INVENTED_ID_MASK ((UINT64_C(1) << 48) - 1)
/* Leaves room for the inode numbers that are made of it. */
#define NODE_ID_MAX (UINT64_C(1) << 62)
/* More than the lengths and terminators of an entry's fields take. */
#define FRAMING_BYTES 64

struct held_entry held_nothing(const char *key)
{
    return (struct held_entry){ .key = key, .path = key + (key[1] ? 2 : 1) };
}

uint64_t held_invent_id(const struct held_entry *entry)
{
    return (hash_bytes(entry->key, strlen(entry->key), entry->node.id) & INVENTED_ID_MASK) | 1;
}

void held_take_base(struct held_entry *entry, const struct held_entry *from)
{
    bool has_base = held_has_base(from);

    entry->base = has_base ? from->base : (struct held_version){ 0 };
    entry->original = has_base ? from->original : (struct held_blob){ 0 };
    if (held_is_present(entry))
        entry->kind = has_base ? HELD_MODIFIED : HELD_ADDED;
    else
        entry->kind = has_base ? HELD_DELETED : HELD_NOTHING;
}

static bool has_node(const struct held_entry *entry)
{
    return held_is_present(entry) || entry->kind == HELD_NOTE;
}

/* A writer on the end of the buffer, for close_room(). */
static struct wire_writer open_room(struct buffer *bytes, size_t size)
{
    void *room = buffer_extend(bytes, size);

    return wire_writer_on(room, room ? size : 0);
}

static void close_room(struct buffer *bytes, const struct wire_writer *writer)
{
    if (!bytes->failed)
        buffer_truncate(bytes, bytes->size - writer->capacity + writer->size);
}

void held_entry_write(struct buffer *bytes, const struct held_entry *entry)
{
    const char *link_text = entry->link_text ?: "", *source = entry->source ?: "";
    struct wire_writer writer =
        open_room(bytes, sizeof *entry + FRAMING_BYTES + strlen(link_text) + strlen(source) + entry->xattrs_size);

    write_u8(&writer, (uint8_t)entry->kind);
    write_u64(&writer, entry->stamp);
    write_u32(&writer, (uint32_t)entry->subfolders);
    if (has_node(entry)) {
        write_fixed(&writer, &entry->node, sizeof entry->node);
        write_u32(&writer, entry->links);
        write_fixed(&writer, &entry->content, sizeof entry->content);
        write_u64(&writer, entry->aside);
        write_string(&writer, link_text);
        write_string(&writer, source);
        write_bytes(&writer, entry->xattrs ?: "", entry->xattrs_size);
    }
    if (held_has_base(entry)) {
        write_fixed(&writer, &entry->base, sizeof entry->base);
        write_fixed(&writer, &entry->original, sizeof entry->original);
    }
    close_room(bytes, &writer);
}

bool held_node_is_valid(const struct held_node *node, const char *link_text)
{
    mode_t mode = node->mode;
    bool has_type = S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISFIFO(mode) || S_ISSOCK(mode) ||
                    S_ISCHR(mode) || S_ISBLK(mode);

    if (!has_type || (mode & ~(mode_t)(S_IFMT | ALLPERMS)) || S_ISLNK(mode) != (link_text && link_text[0]))
        return false;
    return node->id && node->id < NODE_ID_MAX && node->size <= INT64_MAX;
}

static const char *read_text_or_null(struct wire_reader *reader, size_t longest)
{
    const char *text = read_string(reader, longest);

    return *text ? text : NULL;
}

bool held_entry_read(struct wire_reader *reader, struct held_entry *entry)
{
    *entry = (struct held_entry){ .key = entry->key, .path = entry->path, .kind = read_u8(reader) };
    entry->stamp = read_u64(reader);
    entry->subfolders = (int32_t)read_u32(reader);
    if (has_node(entry)) {
        read_fixed(reader, &entry->node, sizeof entry->node);
        entry->links = read_u32(reader);
        read_fixed(reader, &entry->content, sizeof entry->content);
        entry->aside = read_u64(reader);
        entry->link_text = read_text_or_null(reader, PATH_MAX - 1);
        entry->source = read_text_or_null(reader, HELD_KEY_MAX - 1);
        entry->xattrs = read_bytes(reader, &entry->xattrs_size);
        if (!held_node_is_valid(&entry->node, entry->link_text) ||
            (entry->source && !held_key_is_valid(entry->source)) ||
            (entry->kind == HELD_UNCHANGED && !S_ISDIR(entry->node.mode)))
            return false;
    }
    if (held_has_base(entry)) {
        read_fixed(reader, &entry->base, sizeof entry->base);
        read_fixed(reader, &entry->original, sizeof entry->original);
    }
    return !reader->failed && entry->kind < HELD_KIND_COUNT;
}

void held_append_xattr(struct buffer *xattrs, const struct held_xattr *xattr)
{
    struct wire_writer writer = open_room(xattrs, FRAMING_BYTES + strlen(xattr->name) + xattr->size);

    write_string(&writer, xattr->name);
    write_bytes(&writer, xattr->value, xattr->size);
    close_room(xattrs, &writer);
}

bool held_next_xattr(struct wire_reader *reader, struct held_xattr *xattr)
{
    if (!read_has_more(reader))
        return false;
    xattr->name = read_string(reader, XATTR_NAME_MAX);
    xattr->value = read_bytes(reader, &xattr->size);
    return !reader->failed;
}

/* The first name that a file cannot have, with all that follows it; or NULL. */
static const char *find_odd_name(const char *path)
{
    for (;;) {
        size_t length = (size_t)(strchrnul(path, '/') - path);
        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
            return path;
        if (!path[length])
            return NULL;
        path += length + 1;
    }
}

bool held_path_is_plain(const char *path)
{
    return !find_odd_name(path);
}

static bool has_area(const char *key)
{
    return key[0] && (!key[1] || key[1] == '/');
}

bool held_key_is_valid(const char *key)
{
    return has_area(key) && !find_odd_name(key);
}

bool held_key_is_storable(const char *key)
{
    const char *odd = find_odd_name(key);

    return has_area(key) && (!odd || (odd > key && strcmp(odd, HELD_NOTE_NAME) == 0));
}

static int rank_of(char byte)
{
    return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int held_compare_paths(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return rank_of(*left) - rank_of(*right);
}

const char *held_key_beneath(const char *key, const char *folder)
{
    size_t length = strlen(folder);

    if (!length)
        return key;
    return strncmp(key, folder, length) == 0 && key[length] == '/' ? key + length + 1 : NULL;
}

bool held_version_matches(const struct held_version *version, const struct stat *host)
{
    if (S_ISDIR(version->mode) || S_ISDIR(host->st_mode))
        return S_ISDIR(version->mode) && S_ISDIR(host->st_mode);
    return version->mode == host->st_mode && version->inode == host->st_ino &&
           (version->masked_as || version->size == (uint64_t)host->st_size) &&
           version->mtime == timespec_to_ns(host->st_mtim) && version->ctime == timespec_to_ns(host->st_ctim);
}

bool held_version_resembles(const struct held_version *version, const struct stat *host)
{
    return version->mode == host->st_mode && (version->masked_as || version->size == (uint64_t)host->st_size) &&
           version->mtime == timespec_to_ns(host->st_mtim);
}

struct held_version held_version_of(const struct stat *host)
{
    return (struct held_version){ host->st_ino, (uint64_t)host->st_size, timespec_to_ns(host->st_mtim),
                                  timespec_to_ns(host->st_ctim), host->st_mode };
}

#include "review/git/index.h"

#include <stdlib.h>

#include "base/host.h"
#include "base/memory.h"
#include "review/git/hashing.h"

#define MTIME 2
#define MODE 6
#define SIZE 9
#define FLAG_EXTENDED 0x4000
#define NAME_LENGTH_MASK 0xfff
#define STAGE_MASK 0x3000

void git_index_add(struct git_index *index, const struct git_index_entry *entry)
{
    char *path = mem_strdup(entry->path);

    if (!path || !MAKE_ROOM(index->entries, index->count)) {
        mem_free(path);
        index->failed = true;
        return;
    }
    index->entries[index->count] = *entry;
    index->entries[index->count++].path = path;
}

void git_index_free(struct git_index *index)
{
    for (size_t at = 0; at < index->count; at++)
        mem_free(index->entries[at].path);
    mem_free(index->entries);
    *index = (struct git_index){ 0 };
}

static void read_entry(struct git_reader *file, uint64_t version, struct buffer *path, struct git_index *index)
{
    struct git_index_entry entry = { 0 };
    const char *start = file->rest.start;

    for (size_t word = 0; word < ARRAY_SIZE(entry.status); word++)
        entry.status[word] = git_take_number(file, 4);
    struct slice object = git_take(file, index->hash_size);
    memcpy(entry.object, object.start, slice_size(object));
    uint16_t flags = git_take_number(file, 2);
    entry.flags = flags & ~(FLAG_EXTENDED | NAME_LENGTH_MASK);
    entry.extended = flags & FLAG_EXTENDED ? git_take_number(file, 2) : 0;

    uint64_t dropped = version == 4 ? git_take_varint(file) : path->size;
    /* Where version 4 starts a block of entries anew, it drops all of the path before. */
    buffer_truncate(path, path->size - MIN(dropped, path->size));
    struct slice name = git_take(file, strnlen(file->rest.start, slice_size(file->rest)));
    buffer_append(path, name.start, slice_size(name));
    git_take(file, version == 4 ? 1 : 8 - (file->rest.start - start) % 8);
    file->failed |= MIN(path->size, NAME_LENGTH_MASK) != (flags & NAME_LENGTH_MASK) || path->size > 4 * PATH_MAX ||
                    (entry.extended & ~0x6000);
    index->failed |= path->failed;
    entry.path = (char *)buffer_text(path);
    git_index_add(index, &entry);
}

/* Sets `link` to the extension that makes it a split index, if it has one. */
static bool parse(struct slice content, struct git_index *index, struct slice *link)
{
    AUTO_BUFFER struct buffer path = { 0 };
    struct git_reader file = { content };

    if (!slice_starts_with(git_take(&file, 4), "DIRC"))
        return false;
    uint64_t version = git_take_number(&file, 4), count = git_take_number(&file, 4);
    for (; count > 0 && !file.failed && !index->failed; count--)
        read_entry(&file, version, &path, index);
    while (slice_size(file.rest) > index->hash_size && !file.failed) {
        struct slice name = git_take(&file, 4), data = git_take(&file, git_take_number(&file, 4));
        if (slice_starts_with(name, "link"))
            *link = data;
    }
    return version >= 2 && version <= 4 && !file.failed && slice_size(file.rest) == index->hash_size;
}

/* Only the repository's settings say which hash it uses, but the wrong one never parses. */
static int parse_either(struct slice content, struct git_index *index, struct slice *link)
{
    index->hash_size = GIT_SHA1_BYTES;
    if (parse(content, index, link))
        return 0;
    git_index_free(index);
    index->hash_size = GIT_SHA256_BYTES;
    *link = (struct slice){ 0 };
    return parse(content, index, link) ? 0 : -EBADMSG;
}

int git_index_parse(struct slice content, struct git_index *index)
{
    int result = slice_size(content) ? parse_either(content, index, &(struct slice){ 0 }) : 0;

    return index->failed ? -ENOMEM : result;
}

static int read_one(struct git_dir *dir, enum git_side side, const char *name, struct git_index *index,
                    struct buffer *content, struct slice *link)
{
    struct stat status;
    AUTO_CLOSE int fd = git_open(dir, side, name);
    int result = fd < 0 ? fd : host_fstat(fd, &status) ?: read_open_file(fd, GIB, content);

    if (result < 0)
        return result;
    result = parse_either(buffer_slice(content), index, link);
    /* Git distrusts an entry that is no older than its index. That must outlast a move to a newer one. */
    for (size_t at = 0; at < index->count; at++)
        if (index->entries[at].status[MTIME] >= (uint32_t)status.st_mtime)
            index->entries[at].status[SIZE] = 0;
    return index->failed ? -ENOMEM : result;
}

/* Sets `mark` in `marks` for each bit of an EWAH bitmap. */
static void read_bitmap(struct git_reader *link, char *marks, size_t count, char mark)
{
    git_take(link, 4);
    struct git_reader words = { git_take(link, 8 * git_take_number(link, 4)) };
    git_take(link, 4);

    for (uint64_t at = 0; slice_size(words.rest) && !words.failed && at < count;) {
        uint64_t marker = git_take_number(&words, 8), run_end = at + 64 * (marker >> 1 & UINT32_MAX);
        for (; (marker & 1) && at < MIN(run_end, count); at++)
            marks[at] = mark;
        at = run_end;
        for (uint64_t literals = marker >> 33; literals > 0 && !words.failed; literals--, at += 64)
            for (uint64_t word = git_take_number(&words, 8), bit = 0; bit < 64 && at + bit < count; bit++)
                if (word >> bit & 1)
                    marks[at + bit] = mark;
    }
    link->failed |= words.failed;
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct git_index_entry *left = left_entry, *right = right_entry;

    return strcmp(left->path, right->path) ?: (left->flags & STAGE_MASK) - (right->flags & STAGE_MASK);
}

static int join_shared(struct git_dir *dir, enum git_side side, struct git_reader link, struct git_index *index)
{
    AUTO_BUFFER struct buffer name = { 0 }, content = { 0 };
    AUTO_INDEX struct git_index own = *index, shared = { 0 };
    size_t used = 0;

    *index = (struct git_index){ .hash_size = own.hash_size };
    buffer_append_text(&name, "sharedindex.");
    git_append_hex(&name, git_take(&link, own.hash_size));
    int result = read_one(dir, side, buffer_text(&name), &shared, &content, &(struct slice){ 0 });
    AUTO_FREE char *marks = mem_alloc(shared.count + 1);
    if (result < 0 || !marks)
        return result == -ENOENT ? -EBADMSG : result ?: -ENOMEM;
    if (slice_size(link.rest)) {
        read_bitmap(&link, marks, shared.count, 'd');
        read_bitmap(&link, marks, shared.count, 'r');
    }
    for (size_t at = 0; at < shared.count; at++) {
        struct git_index_entry entry = marks[at] == 'r' && used < own.count ? own.entries[used++] : shared.entries[at];
        entry.path = shared.entries[at].path;
        if (marks[at] != 'd')
            git_index_add(index, &entry);
    }
    for (; used < own.count; used++)
        git_index_add(index, &own.entries[used]);
    if (index->count)
        qsort(index->entries, index->count, sizeof(*index->entries), compare_entries);
    return index->failed ? -ENOMEM : link.failed ? -EBADMSG : 0;
}

int git_index_read(struct git_dir *dir, enum git_side side, const char *name, struct git_index *index)
{
    AUTO_BUFFER struct buffer content = { 0 };
    struct slice link = { 0 };
    int result = read_one(dir, side, name, index, &content, &link);

    if (result == 0 && link.start)
        result = join_shared(dir, side, (struct git_reader){ link }, index);
    for (size_t at = 1; result == 0 && at < index->count; at++)
        if (compare_entries(&index->entries[at - 1], &index->entries[at]) >= 0)
            result = -EBADMSG;
    if (result < 0 || !index->count)
        git_index_free(index);
    return result == -ENOENT ? 0 : result;
}

void git_index_write(const struct git_index *index, size_t hash_size, struct buffer *file)
{
    bool is_extended = false, is_sparse = false;

    for (size_t at = 0; at < index->count; at++) {
        is_extended |= index->entries[at].extended != 0;
        is_sparse |= S_ISDIR(git_entry_mode(&index->entries[at]));
    }
    buffer_append_text(file, "DIRC");
    git_append_number(file, is_extended ? 3 : 2, 4);
    git_append_number(file, index->count, 4);
    for (size_t at = 0; at < index->count; at++) {
        const struct git_index_entry *entry = &index->entries[at];
        size_t start = file->size, length = strlen(entry->path);

        for (size_t word = 0; word < ARRAY_SIZE(entry->status); word++)
            git_append_number(file, entry->status[word], 4);
        buffer_append(file, entry->object, hash_size);
        git_append_number(file, entry->flags | (entry->extended ? FLAG_EXTENDED : 0) | MIN(length, NAME_LENGTH_MASK),
                          2);
        git_append_number(file, entry->extended, entry->extended ? 2 : 0);
        buffer_append(file, entry->path, length);
        git_append_number(file, 0, 8 - (file->size - start) % 8);
    }
    if (is_sparse)
        buffer_append(file, "sdir\0\0\0\0", 8);
    git_append_digest(file, hash_size, buffer_slice(file));
    file->failed |= index->failed;
}

const struct git_index_entry *git_index_find(const struct git_index *index, const char *path)
{
    size_t low = 0, high = index->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < index->count && strcmp(index->entries[low].path, path) == 0 ? &index->entries[low] : NULL;
}

bool git_entries_match(const struct git_index_entry *left, size_t left_count, const struct git_index_entry *right,
                       size_t right_count)
{
    if (left_count != right_count)
        return false;
    for (size_t at = 0; at < left_count; at++)
        if (left[at].flags != right[at].flags || left[at].extended != right[at].extended ||
            git_entry_mode(&left[at]) != git_entry_mode(&right[at]) ||
            memcmp(left[at].object, right[at].object, sizeof(left[at].object)) != 0 ||
            strcmp(left[at].path, right[at].path) != 0)
            return false;
    return true;
}

struct git_value git_entry_object(const struct git_index *index, const struct git_index_entry *entry)
{
    AUTO_BUFFER struct buffer text = { 0 };

    git_append_hex(&text, slice_of(entry->object, index->hash_size));
    return git_value_of(buffer_text(&text));
}

void git_entry_forget_status(struct git_index_entry *entry)
{
    uint32_t mode = git_entry_mode(entry);

    memset(entry->status, 0, sizeof(entry->status));
    entry->status[MODE] = mode;
}

/* The path walk over the atlas, and the calls that only ask about a name. */
#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/stub/resident.h"

#define MOST_LINKS 8
#define MOST_DEPTH 64
#define NS_PER_SECOND 1000000000L

static bool sight(uint32_t offset, struct sighting *sighting)
{
    const struct atlas_entry *entry = atlas_at(the_atlas(), offset);

    if (!offset)
        return false;
    sighting->entry = entry;
    sighting->sequence = entry->sequence;
    sighting->facts = entry->facts;
    return sighting->sequence % 2 == 0 && sighting_holds(sighting) && sighting->facts.until > the_atlas()->now;
}

bool sighting_holds(const struct sighting *sighting)
{
    atomic_thread_fence(memory_order_acquire);
    return sighting->entry->sequence == sighting->sequence;
}

bool sight_place(struct desk_place place, struct sighting *sighting)
{
    return the_mirror()->has_atlas && sight(place.entry, sighting) && sighting->facts.identity == place.identity &&
           (sighting->facts.flags & ATLAS_PRESENT);
}

static size_t component_length(const char *path)
{
    size_t length = 0;

    while (path[length] && path[length] != '/' && length <= NAME_MAX)
        length++;
    return length;
}

static const char *skip_slashes(const char *path)
{
    while (*path == '/')
        path++;
    return path;
}

static size_t path_length(const char *path)
{
    size_t length = 0;

    while (length < PATH_MAX && path[length])
        length++;
    return length;
}

static bool is_watched(const char *path)
{
    const struct atlas_header *atlas = the_atlas();

    for (size_t length; *(path = skip_slashes(path)); path += length) {
        uint8_t initial = (uint8_t)path[0];
        length = component_length(path);
        if (!(atlas->watched_initials[initial / 64] >> initial % 64 & 1))
            continue;
        uint32_t hash = atlas_hash(atlas, path, length);
        for (uint32_t i = 0; i < atlas->watched_count; i++) {
            if (atlas->watched[i] == hash)
                return true;
        }
    }
    return false;
}

static bool sight_root(struct sighting *at)
{
    return the_mirror()->has_atlas && sight(the_atlas()->root, at) && (at->facts.flags & ATLAS_PRESENT);
}

static bool sight_start(int dirfd, const char *path, struct sighting *at)
{
    if (path[0] == '/')
        return sight_root(at);
    if (dirfd == AT_FDCWD)
        return sight_place(the_mirror()->cwd, at);
    return open_file(dirfd) && sight_place(open_file(dirfd)->place, at);
}

/* Moves from a folder to one name in it. */
static int64_t step(struct sighting *at, const char *name, size_t length)
{
    const struct atlas_header *atlas = the_atlas();
    const struct atlas_entry *folder = at->entry;
    uint32_t sequence = at->sequence;

    if (!(at->facts.flags & ATLAS_SEARCHABLE) || length > NAME_MAX)
        return UNANSWERED;
    if (length == 1 && name[0] == '.')
        return 0;
    bool goes_up = length == 2 && name[0] == '.' && name[1] == '.';
    uint32_t next = goes_up ? folder->parent : atlas_find(atlas, folder, name, length, atlas_hash(atlas, name, length));
    if (!next) {
        bool is_missing = !goes_up && (at->facts.flags & ATLAS_COMPLETE) && at->facts.complete_until > atlas->now;
        return is_missing && sighting_holds(at) ? -ENOENT : UNANSWERED;
    }
    if (!sight(next, at) || folder->sequence != sequence)
        return UNANSWERED;
    return at->facts.flags & ATLAS_PRESENT ? 0 : at->facts.flags & ATLAS_MISSING ? -ENOENT : UNANSWERED;
}

static int64_t walk(const char *path, bool follows, struct sighting *at)
{
    const char *rests[MOST_LINKS]; /* what comes after each link that is being followed */
    int depth = 0, links = 0;
    bool needs_folder = false;

    for (;;) {
        needs_folder |= *path == '/';
        if (!*(path = skip_slashes(path))) {
            if (depth == 0)
                return needs_folder && !S_ISDIR(at->facts.attributes.mode) ? UNANSWERED : 0;
            path = rests[--depth];
            continue;
        }
        uint32_t folder = (uint32_t)((const char *)at->entry - (const char *)the_atlas());
        uint32_t folder_identity = at->facts.identity;
        size_t length = component_length(path);
        int64_t result = step(at, path, length);
        if (result != 0)
            return result;
        path += length;
        needs_folder = false;
        if (!S_ISLNK(at->facts.attributes.mode) || !(follows || *path || depth > 0))
            continue;
        if (links++ == MOST_LINKS)
            return UNANSWERED;
        rests[depth++] = path;
        path = atlas_at(the_atlas(), at->facts.data);
        if (!(*path == '/' ? sight_root(at) : sight_place((struct desk_place){ folder, folder_identity }, at)))
            return UNANSWERED;
    }
}

int64_t look_up(int dirfd, const char *path, bool follows, struct sighting *found)
{
    if (!path || !path[0] || path_length(path) == PATH_MAX || !sight_start(dirfd, path, found))
        return UNANSWERED;
    int64_t result = walk(path, follows, found);
    return result == -ENOENT && is_watched(path) ? UNANSWERED : result;
}

/* The same, but it needs the attributes, and its answer is final. */
static int64_t find_described(struct visit *visit, int dirfd, const char *path, int flags, struct sighting *found)
{
    int64_t result;

    if (!visit_begin(visit))
        return UNANSWERED;
    if ((flags & AT_EMPTY_PATH) && path && !path[0])
        result = sight_start(dirfd, path, found) && !(found->facts.flags & ATLAS_VOLATILE) ? 0 : UNANSWERED;
    else
        result = look_up(dirfd, path, !(flags & AT_SYMLINK_NOFOLLOW), found);
    return visit_holds(visit) && (result != 0 || (found->facts.flags & ATLAS_DESCRIBED)) ? result : UNANSWERED;
}

static struct timespec to_timespec(int64_t time)
{
    return (struct timespec){ time / NS_PER_SECOND, time % NS_PER_SECOND };
}

static void put_stat(struct stat *result, const struct atlas_attributes *attributes)
{
    *result = (struct stat){
        .st_dev = attributes->dev,
        .st_ino = attributes->ino,
        .st_nlink = attributes->nlink,
        .st_mode = attributes->mode,
        .st_uid = attributes->uid,
        .st_gid = attributes->gid,
        .st_rdev = attributes->rdev,
        .st_size = attributes->size,
        .st_blksize = PAGE_BYTES,
        .st_blocks = (int64_t)attributes->blocks,
        .st_atim = to_timespec(attributes->atime),
        .st_mtim = to_timespec(attributes->mtime),
        .st_ctim = to_timespec(attributes->ctime),
    };
}

static struct statx_timestamp to_timestamp(int64_t time)
{
    return (struct statx_timestamp){ .tv_sec = time / NS_PER_SECOND, .tv_nsec = (uint32_t)(time % NS_PER_SECOND) };
}

static uint32_t major_of(uint64_t device)
{
    return (uint32_t)((device >> 8 & 0xfff) | (device >> 32 & ~0xfffUL));
}

static uint32_t minor_of(uint64_t device)
{
    return (uint32_t)((device & 0xff) | (device >> 12 & 0xffffff00));
}

static void put_statx(struct statx *result, const struct atlas_facts *facts)
{
    const struct atlas_attributes *attributes = &facts->attributes;

    *result = (struct statx){
        .stx_mask = STATX_BASIC_STATS | STATX_MNT_ID | (attributes->btime >= NS_PER_SECOND ? STATX_BTIME : 0),
        .stx_blksize = PAGE_BYTES,
        .stx_attributes = facts->flags & ATLAS_MOUNT_ROOT ? STATX_ATTR_MOUNT_ROOT : 0,
        .stx_attributes_mask = STATX_ATTR_MOUNT_ROOT,
        .stx_nlink = attributes->nlink,
        .stx_uid = attributes->uid,
        .stx_gid = attributes->gid,
        .stx_mode = (uint16_t)attributes->mode,
        .stx_ino = attributes->ino,
        .stx_size = attributes->size,
        .stx_blocks = attributes->blocks,
        .stx_atime = to_timestamp(attributes->atime),
        .stx_btime = to_timestamp(attributes->btime),
        .stx_ctime = to_timestamp(attributes->ctime),
        .stx_mtime = to_timestamp(attributes->mtime),
        .stx_rdev_major = major_of(attributes->rdev),
        .stx_rdev_minor = minor_of(attributes->rdev),
        .stx_dev_major = major_of(attributes->dev),
        .stx_dev_minor = minor_of(attributes->dev),
        .stx_mnt_id = facts->mount_id,
    };
}

int64_t answer_stat(struct visit *visit, int dirfd, const char *path, void *result, int flags, bool is_statx)
{
    const int known_flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
    struct sighting found;
    int64_t status = flags & ~known_flags ? UNANSWERED : find_described(visit, dirfd, path, flags, &found);

    if (status != 0)
        return status;
    if (overlap(path, path_length(path) + 1, result, is_statx ? sizeof(struct statx) : sizeof(struct stat)))
        return UNANSWERED;
    if (is_statx)
        put_statx(result, &found.facts);
    else
        put_stat(result, &found.facts.attributes);
    return 0;
}

int64_t answer_access(struct visit *visit, int dirfd, const char *path, int access, int flags)
{
    struct sighting found;

    if ((access & ~(R_OK | W_OK | X_OK)) || (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW)))
        return UNANSWERED;
    int64_t status = find_described(visit, dirfd, path, flags, &found);
    return status == 0 && (access & ~found.facts.access) ? UNANSWERED : status;
}

int64_t answer_readlink(struct visit *visit, int dirfd, const char *path, char *text, int size)
{
    struct sighting found;
    int64_t status = size > 0 && visit_begin(visit) ? look_up(dirfd, path, false, &found) : UNANSWERED;

    if (status == 0 && S_ISLNK(found.facts.attributes.mode)) {
        status = MIN(found.facts.data_size, (uint32_t)size);
        if (!visit_holds(visit) || overlap(path, path_length(path) + 1, text, status))
            return UNANSWERED;
        copy_bytes(text, atlas_at(the_atlas(), found.facts.data), status);
    } else if (status == 0) {
        status = -EINVAL;
    }
    return visit_holds(visit) ? status : UNANSWERED;
}

int64_t answer_getcwd(struct visit *visit, char *text, uint64_t size)
{
    const struct atlas_header *atlas = the_atlas();
    struct sighting cwd;
    size_t length = 0;
    int depth = 0;

    if (!visit_begin(visit) || !sight_place(the_mirror()->cwd, &cwd))
        return UNANSWERED;
    for (const struct atlas_entry *entry = cwd.entry; entry->name_length && depth++ <= MOST_DEPTH;) {
        length += entry->name_length + 1;
        entry = atlas_at(atlas, entry->parent);
    }
    if (length == 0 || length >= MIN(size, PATH_MAX) || depth > MOST_DEPTH || !visit_holds(visit))
        return UNANSWERED;
    size_t end = length;
    text[end] = '\0';
    for (const struct atlas_entry *entry = cwd.entry; end > entry->name_length;
         entry = atlas_at(atlas, entry->parent)) {
        size_t name_length = MIN(entry->name_length, end - 1);
        end -= name_length;
        copy_bytes(text + end, entry->name, name_length);
        text[--end] = '/';
    }
    return visit_holds(visit) && sighting_holds(&cwd) ? (int64_t)length + 1 : UNANSWERED;
}

/* Steps that list folders. The order of a listing is the filesystem's own, and never shows in the notes. */
#include <dirent.h>

#include "calls.h"

#define MOST_ENTRIES 200
#define SMALL_BUFFER 80

struct entry {
    char name[24];
    unsigned char type;
    ino_t inode;
    off_t next;
};

struct listing {
    struct entry entries[MOST_ENTRIES];
    size_t count;
};

/* Adds what one call gives. */
static long read_entries(int fd, struct listing *listing, size_t room)
{
    _Alignas(struct dirent) char bytes[4096];
    long size = getdents64(fd, (void *)bytes, room);

    for (long at = 0; at < size && listing->count < MOST_ENTRIES;) {
        const struct dirent *found = (void *)(bytes + at);
        struct entry *entry = &listing->entries[listing->count++];

        *entry = (struct entry){ .type = found->d_type, .inode = found->d_ino, .next = found->d_off };
        snprintf(entry->name, sizeof(entry->name), "%.20s", found->d_name);
        at += found->d_reclen;
    }
    return size;
}

static void read_the_rest(int fd, struct listing *listing)
{
    size_t room = ONE_OF(SMALL_BUFFER, 4096, 4096);
    long size;

    while ((size = read_entries(fd, listing, room)) > 0 && listing->count < MOST_ENTRIES) {
    }
    CALL(size, "  getdents64 %d, at last", fd);
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct entry *)one)->name, ((const struct entry *)other)->name);
}

static void sort_and_note(struct listing *listing)
{
    char text[MOST_ENTRIES * 32] = "", *end = text;

    qsort(listing->entries, listing->count, sizeof(struct entry), by_name);
    for (size_t i = 0; i < listing->count; i++)
        end += sprintf(end, " %s:%d", listing->entries[i].name, listing->entries[i].type);
    note(" %s", text);
}

static int open_some_folder(void)
{
    static const char *const folders[] = { ".", ".", "a", "many", "many" };
    const char *path = one_in(3) ? shared->focus : folders[below(COUNT(folders))];

    return CALL(open(path, O_RDONLY | O_DIRECTORY), "open folder %s", path);
}

/* As `find` and `grep -r` do. */
static void sweep_folder(int fd, unsigned depth)
{
    struct listing listing = { .count = 0 };

    read_the_rest(fd, &listing);
    sort_and_note(&listing);
    for (const struct entry *entry = listing.entries; entry < listing.entries + listing.count; entry++) {
        struct stat status;
        char bytes[256];

        if (entry->name[0] == '.' || CALL(fstatat(fd, entry->name, &status, AT_SYMLINK_NOFOLLOW), "  %s", entry->name))
            continue;
        note_status(&status);
        if (status.st_ino != entry->inode)
            note("  # its inode number is not the listed one");

        int child = openat(fd, entry->name, O_RDONLY | O_NOFOLLOW);
        if (child < 0) {
            CALL(child, "  open");
            continue;
        }
        if (S_ISDIR(status.st_mode) && depth) {
            sweep_folder(child, depth - 1);
        } else {
            long size = read(child, bytes, sizeof(bytes));
            CALL(size, "  sum %x, read", checksum(0, bytes, size > 0 ? size : 0));
        }
        MUST(close(child));
    }
}

static void sweep_once(void)
{
    int fd = open_some_folder();

    if (fd >= 0) {
        sweep_folder(fd, 2);
        MUST(close(fd));
    }
}

static void sweep(void)
{
    repeat(sweep_once, ONE_OF(1, 1, 3));
}

static void list_descriptor(void)
{
    struct listing listing = { .count = 0 };
    int fd = some_descriptor();

    CALL(lseek(fd, 0, SEEK_SET), "rewind %d", fd);
    read_the_rest(fd, &listing);
    sort_and_note(&listing);
    lseek(fd, 0, SEEK_SET); /* at the end of a folder on ext4, `read` gives another error */
}

static void list_through_a_copy(void)
{
    struct listing listing = { .count = 0 };
    int fd = open_some_folder();

    if (fd < 0)
        return;
    CALL(read_entries(fd, &listing, 8), "  getdents64 with no room");
    CALL(getdents64(fd, BAD_POINTER, 4096), "  getdents64 to nowhere");
    read_entries(fd, &listing, SMALL_BUFFER);

    int copy = CALL(dup(fd), "  dup");
    read_the_rest(copy < 0 ? fd : copy, &listing);
    CALL(read_entries(fd, &listing, 4096), "  getdents64 on the first");
    sort_and_note(&listing);
    close(copy);
    MUST(close(fd));
}

static void seek_in_listing(void)
{
    struct listing whole = { .count = 0 }, rest = { .count = 0 };
    int fd = open_some_folder();

    if (fd < 0)
        return;
    read_the_rest(fd, &whole);
    if (whole.count > 1) {
        size_t skipped = 1 + below(whole.count - 1);
        off_t place = whole.entries[skipped - 1].next;

        note("  seeks past %zu: %d", skipped, lseek(fd, place, SEEK_SET) == place && lseek(fd, 0, SEEK_CUR) == place);
        read_the_rest(fd, &rest);
        note("  %zu more, from the right one: %d", rest.count, !by_name(rest.entries, whole.entries + skipped));
    }
    MUST(close(fd));
}

/* Removes a third of the names as they come. Every name must still come once. */
static void remove_while_listing(void)
{
    struct listing listing = { .count = 0 };
    unsigned doomed = below(3), removed = 0;
    int fd = open_some_folder();

    if (fd < 0)
        return;
    for (size_t done = 0; read_entries(fd, &listing, SMALL_BUFFER) > 0 && done < MOST_ENTRIES;) {
        for (; done < listing.count; done++) {
            const char *name = listing.entries[done].name;
            removed += checksum(0, name, strlen(name)) % 3 == doomed && unlinkat(fd, name, 0) == 0;
        }
    }
    note("  removed %u of", removed);
    sort_and_note(&listing);
    MUST(lseek(fd, 0, SEEK_SET));
    sweep_folder(fd, 0);
    MUST(close(fd));
}

const struct step listing_steps[] = {
    { sweep, 8 },           { list_descriptor, 5 },      { list_through_a_copy, 3 },
    { seek_in_listing, 3 }, { remove_while_listing, 1 }, { 0 },
};

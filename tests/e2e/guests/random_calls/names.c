/* Steps that look at a name or change it. */
#include "calls.h"

#define LINK_PREFIX_SIZE 200
#define STATX_BASIC 0x7ff

static char buffer[LARGEST_TRANSFER];

static void plain_name(char *text)
{
    static const char *const first_names[] = { "a",   "b",   "c",     "d",     "e",   "a/a", "a/b", "a/c",
                                               "a/d", "a/e", "a/b/a", "a/b/b", "c/a", "e/a", "e/d" };

    if (one_in(5)) {
        sprintf(text, "many/%u", below(44));
        return;
    }
    if (!one_in(4)) {
        strcpy(text, first_names[below(COUNT(first_names))]);
        return;
    }
    for (long depth = ONE_OF(1, 1, 1, 2, 2, 2, 3); depth; depth--)
        text += sprintf(text, "%c%s", 'a' + below(5), depth > 1 ? "/" : "");
}

void move_focus(void)
{
    plain_name(shared->focus);
}

/* Half the time, to a name that is likely to be free. It is looked up first, so that its absence is known. */
static void move_focus_for_new_name(void)
{
    static const char *const folders[] = { "", "a/", "c/", "e/", "many/" };

    if (one_in(2))
        return;
    sprintf(shared->focus, "%s", folders[below(COUNT(folders))]);
    sprintf(strchr(shared->focus, 0), "n%u", below(6));
    repeat(look_at_focus, 2);
}

static struct name name_with(const char *prefix, const char *suffix)
{
    struct name name = { .folder = one_in(12) ? some_descriptor() : AT_FDCWD };
    bool is_absolute = one_in(5);
    char plain[32];

    if (one_in(5))
        plain_name(plain);
    else
        strcpy(plain, shared->focus);
    snprintf(name.path, NAME_SIZE, "%s%s%s%s%s", is_absolute ? shared->root : "", is_absolute ? "/" : "", prefix, plain,
             suffix);
    snprintf(name.shown, NAME_SIZE, "%d:%s%s%s%s", name.folder, is_absolute ? "ROOT/" : "", prefix, plain, suffix);
    return name;
}

/* A link leads only downwards, so `..` after a name stays inside. */
struct name some_name(void)
{
    static const char *const prefixes[] = { "./", "a/../", "c/../", "many/..//" };
    static const char *const suffixes[] = { "/", "/", "/.", "//" };
    const char *prefix = one_in(10) ? prefixes[below(COUNT(prefixes))] : "";

    return name_with(prefix, one_in(10) ? suffixes[below(COUNT(suffixes))] : "");
}

static struct name name_to_look_at(void)
{
    switch (below(30)) {
    case 0:
    case 1:
        return name_with("../kept/", "");
    case 2:
        return name_with("", "/..");
    case 3:
        return (struct name){ AT_FDCWD, "", "the empty name" };
    case 4: {
        struct name name = { AT_FDCWD, "", "a long name" };
        memset(name.path, 'x', ONE_OF(255, 256));
        return name;
    }
    default:
        return some_name();
    }
}

static void stat_name(void)
{
    struct name name = name_to_look_at();
    int flags = one_in(30) ? 0x40000 : ONE_OF(0, 0, AT_SYMLINK_NOFOLLOW, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH);
    struct stat status;

    if (CALL(fstatat(name.folder, name.path, &status, flags), "fstatat %s %#x", name.shown, flags) == 0)
        note_status(&status);
}

static void statx_name(void)
{
    struct name name = name_to_look_at();
    int flags = ONE_OF(0, 0, 0, AT_SYMLINK_NOFOLLOW, AT_SYMLINK_NOFOLLOW, 0x2000, 0x4000, 0x6000);
    unsigned mask = one_in(20) ? 1U << 31 : STATX_BASIC;
    struct { /* struct statx, which musl does not declare */
        uint32_t mask, block_size, attributes[2], links, uid, gid;
        uint16_t mode;
        uint64_t inode, size, blocks, attributes_mask;
        int64_t atime[2], btime[2], ctime[2], mtime[2], rest[16];
    } found;

    if (CALL(syscall(SYS_statx, name.folder, name.path, flags, mask, &found), "statx %s %#x %#x", name.shown, flags,
             mask) == 0)
        note_status(&(struct stat){
            .st_mode = found.mode, .st_nlink = found.links, .st_size = found.size, .st_mtime = found.mtime[0] });
}

static void access_name(void)
{
    struct name name = name_to_look_at();
    int mode = below(9), flags = ONE_OF(0, 0, AT_EACCESS, AT_SYMLINK_NOFOLLOW);

    if (name.folder == AT_FDCWD && !flags)
        CALL(access(name.path, mode), "access %s %d", name.shown, mode);
    else
        CALL(faccessat(name.folder, name.path, mode, flags), "faccessat %s %d %#x", name.shown, mode, flags);
}

static void note_target(const char *target, long size)
{
    long skipped = size > LINK_PREFIX_SIZE ? LINK_PREFIX_SIZE : 0;

    if (size > 0)
        note("  %.*s", (int)(size - skipped), target + skipped);
}

static void read_link(void)
{
    struct name name = name_to_look_at();
    size_t size = ONE_OF(NAME_SIZE, NAME_SIZE, NAME_SIZE, 2, 0);

    note_target(buffer, CALL(readlinkat(name.folder, name.path, buffer, size), "readlinkat %s %zu", name.shown, size));
}

static void read_and_close(int fd)
{
    struct stat status;
    uint32_t sum = 0;
    long size, total = 0;

    if (fd < 0)
        return;
    if (CALL(fstat(fd, &status), "  fstat") == 0)
        note_status(&status);
    for (size_t piece = ONE_OF(4096, 32768, sizeof(buffer)); (size = read(fd, buffer, piece)) > 0; total += size)
        sum = checksum(sum, buffer, size);
    CALL(size, "  %ld bytes, sum %x, then read", total, sum);
    MUST(close(fd));
}

static void read_name(void)
{
    struct name name = name_to_look_at();
    int flags = ONE_OF(0, 0, 0, O_CLOEXEC, O_NONBLOCK | O_NOCTTY, O_NOFOLLOW, O_DIRECTORY, O_PATH, O_PATH | O_NOFOLLOW,
                       O_DIRECTORY | O_NOFOLLOW, O_NOATIME, O_EXCL, O_APPEND);

    read_and_close(CALL(openat(name.folder, name.path, flags), "openat %s %#o", name.shown, flags));
}

void look_at_focus(void)
{
    const char *path = shared->focus;
    struct stat status;

    if (CALL(lstat(path, &status), "lstat %s", path) == 0)
        note_status(&status);
    if (CALL(stat(path, &status), "stat %s", path) == 0)
        note_status(&status);
    note_target(buffer, CALL(readlink(path, buffer, NAME_SIZE), "readlink %s", path));
    read_and_close(CALL(open(path, O_RDONLY), "open %s", path));
}

/* Some of libc's wrappers would use the pointer themselves. */
static void look_with_bad_pointer(void)
{
    struct name name = some_name();

    CALL(syscall(SYS_newfstatat, name.folder, name.path, BAD_POINTER, 0), "fstatat %s to nowhere", name.shown);
    CALL(readlinkat(name.folder, name.path, BAD_POINTER, 9), "readlinkat %s to nowhere", name.shown);
    CALL(stat(BAD_POINTER, &(struct stat){ 0 }), "stat of nowhere");
    CALL(open(BAD_POINTER, O_RDONLY), "open of nowhere");
    CALL(access(BAD_POINTER, F_OK), "access of nowhere");
}

const struct step name_looks[] = {
    { stat_name, 10 }, { statx_name, 5 },    { access_name, 6 },           { read_link, 5 },
    { read_name, 10 }, { look_at_focus, 3 }, { look_with_bad_pointer, 1 }, { 0 },
};

static mode_t some_mode(void)
{
    return one_in(3) ? ONE_OF(0700, 0644, 0555, 0300, 0400, 0) : 0755;
}

static void write_name(void)
{
    if (one_in(3))
        move_focus_for_new_name();
    struct name name = some_name();
    int flags = O_WRONLY | ONE_OF(0, O_CREAT, O_CREAT | O_TRUNC, O_CREAT | O_EXCL, O_APPEND, O_TRUNC);
    mode_t mode = some_mode();
    size_t size = ONE_OF(0, 1, 7, 100, 4096, 70000);
    int fd = CALL(openat(name.folder, name.path, flags, mode), "openat %s %#o %o", name.shown, flags, mode);

    if (fd >= 0) {
        CALL(write(fd, some_bytes(), size), "  write %zu", size);
        MUST(close(fd));
    }
}

static void make_folder(void)
{
    move_focus_for_new_name();
    struct name name = some_name();
    mode_t mode = some_mode();

    CALL(mkdirat(name.folder, name.path, mode), "mkdirat %s %o", name.shown, mode);
}

/* An absolute target is padded with slashes, so that its size does not tell where the run is. */
static void make_symbolic_link(void)
{
    move_focus_for_new_name();
    struct name name = some_name();
    char target[NAME_SIZE], *plain = target;

    if (one_in(5)) {
        size_t padding = LINK_PREFIX_SIZE - strlen(shared->root);
        memset(target, '/', padding);
        plain += padding + sprintf(target + padding, "%s/", shared->root);
    }
    plain_name(plain);
    if (one_in(10))
        strcat(plain, "/");
    CALL(symlinkat(target, name.folder, name.path), "symlinkat %s%s %s", plain > target ? "ROOT/" : "", plain,
         name.shown);
}

/* Half the time from a name that is likely to be a file. Later steps go on with either name. */
static void make_hard_link(void)
{
    char old_focus[sizeof(shared->focus)];

    if (one_in(2))
        sprintf(shared->focus, "many/%u", below(44));
    look_at_focus();
    strcpy(old_focus, shared->focus);
    struct name old = some_name();
    move_focus();
    move_focus_for_new_name();
    struct name new = some_name();
    int flags = ONE_OF(0, 0, AT_SYMLINK_FOLLOW);

    CALL(linkat(old.folder, old.path, new.folder, new.path, flags), "linkat %s %s %#x", old.shown, new.shown, flags);
    if (one_in(2))
        strcpy(shared->focus, old_focus);
}

static void remove_name(void)
{
    struct name name = some_name();
    int flags = ONE_OF(0, 0, AT_REMOVEDIR);

    CALL(unlinkat(name.folder, name.path, flags), "unlinkat %s %#x", name.shown, flags);
}

/* Linux versions disagree on which of two faults comes first when a name to rename ends in a slash. */
static void rename_name(void)
{
    struct name old = name_with("", "");
    if (one_in(3))
        move_focus();
    move_focus_for_new_name();
    struct name new = name_with("", "");
    int flags = ONE_OF(0, 0, 0, 1 /* RENAME_NOREPLACE */, 2 /* RENAME_EXCHANGE */);

    CALL(syscall(SYS_renameat2, old.folder, old.path, new.folder, new.path, flags), "renameat2 %s %s %d", old.shown,
         new.shown, flags);
}

static void change_mode(void)
{
    struct name name = some_name();
    mode_t mode = some_mode();

    CALL(fchmodat(name.folder, name.path, mode, 0), "fchmodat %s %o", name.shown, mode);
}

/* Filesystems disagree on whether the time moves when the size stays, so the size is a new one. */
static void truncate_name(void)
{
    off_t size = ONE_OF(0, 1, 7, 4096, 70000);
    struct stat status;

    size += stat(shared->focus, &status) == 0 && status.st_size == size && S_ISREG(status.st_mode);
    CALL(truncate(shared->focus, size), "truncate %s %ld", shared->focus, size);
}

static void make_old(void)
{
    struct name name = some_name();
    struct timespec time = { .tv_sec = below(OLD_TIMES) };
    int flags = ONE_OF(0, AT_SYMLINK_NOFOLLOW);

    CALL(utimensat(name.folder, name.path, (struct timespec[]){ time, time }, flags), "utimensat %s %ld %#x",
         name.shown, time.tv_sec, flags);
}

const struct step name_changes[] = {
    { write_name, 8 },  { make_folder, 4 }, { make_symbolic_link, 3 }, { make_hard_link, 3 }, { remove_name, 5 },
    { rename_name, 6 }, { change_mode, 3 }, { truncate_name, 3 },      { make_old, 4 },       { 0 },
};

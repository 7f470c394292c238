/* Requests that change a mount that writes through. None of them makes a device, or under `run` a setuid file. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/file/server.h"

struct new_file {
    mode_t mode;
    uint32_t uid, gid;
};

static struct new_file read_new_file(struct wire_reader *request)
{
    struct new_file file;

    file.mode = read_u32(request);
    file.uid = read_u32(request);
    file.gid = read_u32(request);
    return file;
}

static struct target read_entry(struct server *server, struct wire_reader *request)
{
    struct target target = read_target(server, request);

    if (!target.name[0])
        request->failed = true;
    return target;
}

static mode_t allowed_permissions(const struct server *server, mode_t type, mode_t mode)
{
    bool keeps_all = server->config->sets_owners || S_ISDIR(type);
    return mode & (keeps_all ? ALLPERMS : ALLPERMS & ~(S_ISUID | S_ISGID));
}

static int change_mode(const struct server *server, int fd, const struct stat *status, mode_t mode)
{
    if (S_ISLNK(status->st_mode))
        return -EOPNOTSUPP;
    mode_t permissions = allowed_permissions(server, status->st_mode, mode);
    return (int)host_result(fchmodat(AT_FDCWD, fd_name_of(fd).text, permissions, 0));
}

/* Gives a new object the guest's owner where that is our job, and reads its status. */
static int finish_new_file(const struct server *server, int fd, struct new_file file, struct stat *status)
{
    if (server->config->sets_owners) {
        if (fchownat(fd, "", file.uid, file.gid, AT_EMPTY_PATH) < 0)
            return -errno;
        bool lost_bits = S_ISREG(file.mode) && (file.mode & (S_ISUID | S_ISGID));
        if (lost_bits && fchmodat(AT_FDCWD, fd_name_of(fd).text, file.mode & ALLPERMS, 0) < 0)
            return -errno;
    }
    return host_fstat(fd, status);
}

/* Returns a descriptor of the new object: O_RDWR for a regular file, and otherwise O_PATH. */
static int make_entry(const struct server *server, struct target target, mode_t mode, const char *link_text)
{
    mode_t permissions = allowed_permissions(server, mode, mode);
    int directory = target.slot->fd;
    int result;

    switch (mode & S_IFMT) {
    case S_IFREG:
        return open_beneath(directory, target.name, O_RDWR | O_CREAT | O_EXCL, permissions);
    case S_IFDIR:
        result = mkdirat(directory, target.name, permissions);
        break;
    case S_IFLNK:
        result = symlinkat(link_text, directory, target.name);
        break;
    case S_IFIFO:
    case S_IFSOCK:
        result = mknodat(directory, target.name, (mode & S_IFMT) | permissions, 0);
        break;
    default:
        return -EPERM;
    }
    return result < 0 ? -errno : open_beneath(directory, target.name, O_PATH, 0);
}

int serve_create(struct server *server, struct exchange *exchange)
{
    struct target target = read_entry(server, &exchange->request);
    struct new_file file = read_new_file(&exchange->request);
    const char *link_text = read_string(&exchange->request, PATH_MAX - 1);

    if (!read_finished(&exchange->request))
        return -BREACH;
    int result = check_writable(server, target);
    if (result < 0)
        return result;
    AUTO_CLOSE int fd = make_entry(server, target, file.mode, link_text);
    if (fd < 0)
        return fd;

    struct stat status;
    if ((result = finish_new_file(server, fd, file, &status)) < 0)
        return result;
    /* The host may have reused the number of a renamed directory that has gone. */
    if (S_ISDIR(file.mode) && S_ISDIR(status.st_mode))
        forget_move(server, &status);
    give_to_guest(server, target, &status);
    if (S_ISREG(file.mode))
        reply_with_fd(exchange, take_fd(&fd));
    return reply_with_entry(exchange, target, &(struct sight){ status });
}

int serve_create_unnamed(struct server *server, struct exchange *exchange)
{
    struct target directory = { read_slot(server, &exchange->request), "" };
    struct slot *slot = read_slot(server, &exchange->request);
    struct new_file file = read_new_file(&exchange->request);

    if (!read_finished(&exchange->request) || !S_ISREG(file.mode))
        return -BREACH;
    int result = check_writable(server, directory);
    if (result < 0)
        return result;
    mode_t permissions = allowed_permissions(server, file.mode, file.mode);
    int fd = open_beneath(directory.slot->fd, ".", O_RDWR | O_TMPFILE, permissions);
    if ((result = reply_with_fd(exchange, fd)) < 0)
        return result;

    struct stat status;
    if ((result = finish_new_file(server, fd, file, &status)) < 0)
        return result;
    int kept = open_again(fd, O_PATH);
    if (kept < 0)
        return kept;
    reply_with_attributes(exchange, &status);
    if ((result = slot_fill(server, slot, directory, kept, &status)) == 0)
        give_to_guest(server, (struct target){ slot, "" }, &status);
    return result;
}

/* A name may move or be copied only within one mount, and only between places that the guest may change. */
static int check_pair(const struct server *server, struct target from, struct target to)
{
    int result = check_writable(server, from);
    if (result == 0)
        result = check_writable(server, to);
    if (result == 0 && from.slot->mount != to.slot->mount)
        result = -EXDEV;
    return result;
}

int serve_link(struct server *server, struct exchange *exchange)
{
    struct target from = read_target(server, &exchange->request);
    struct target to = read_entry(server, &exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    struct stat status;
    int result = check_pair(server, from, to);
    if (result < 0 || (result = check_alterable(server, from, &status)) < 0)
        return result;
    AUTO_CLOSE int fd = target_open(server, from, O_PATH, &status);
    if (fd < 0)
        return fd;
    /* This follows only the link that is our own descriptor, and stops at its object even if that is a link too. */
    if (linkat(AT_FDCWD, fd_name_of(fd).text, to.slot->fd, to.name, AT_SYMLINK_FOLLOW) < 0)
        return -errno;
    give_to_guest(server, to, &status);
    return 0;
}

int serve_remove(struct server *server, struct exchange *exchange)
{
    struct target target = read_entry(server, &exchange->request);
    bool is_directory = read_u32(&exchange->request) != 0;

    if (!read_finished(&exchange->request))
        return -BREACH;
    struct stat status;
    int result = check_writable(server, target);
    if (result == 0)
        result = check_alterable(server, target, &status);
    if (result < 0)
        return result;
    if (unlinkat(target.slot->fd, target.name, is_directory ? AT_REMOVEDIR : 0) < 0)
        return -errno;
    forget_move(server, &status);
    return 0;
}

int serve_rename(struct server *server, struct exchange *exchange)
{
    struct target from = read_entry(server, &exchange->request);
    struct target to = read_entry(server, &exchange->request);
    uint32_t flags = read_u32(&exchange->request);

    if (!read_finished(&exchange->request))
        return -BREACH;
    if (flags & ~(uint32_t)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EINVAL;
    struct stat moved, replaced;
    int result = check_pair(server, from, to);
    if (result == 0)
        result = check_alterable(server, from, &moved);
    if (result == 0 && (result = check_alterable(server, to, &replaced)) == -ENOENT)
        result = 0;
    if (result == 0)
        result = prepare_move(server, from);
    if (result == 0 && (flags & RENAME_EXCHANGE))
        result = prepare_move(server, to);
    if (result < 0)
        return result;
    /* glibc's wrapper would make another syscall when there are no flags. */
    if (syscall(SYS_renameat2, from.slot->fd, from.name, to.slot->fd, to.name, flags) < 0)
        return -errno;
    give_to_guest(server, to, &moved);
    if (flags & RENAME_EXCHANGE)
        give_to_guest(server, from, &replaced);
    return 0;
}

static struct timespec time_to_set(bool is_wanted, int64_t time)
{
    if (!is_wanted || time == FILE_TIME_NOW)
        return (struct timespec){ .tv_nsec = is_wanted ? UTIME_NOW : UTIME_OMIT };
    return ns_to_timespec(time);
}

static int apply_change(const struct server *server, int fd, const struct stat *status,
                        const struct file_change *change)
{
    if ((change->what & FILE_CHANGE_OWNER) && fchownat(fd, "", change->uid, change->gid, AT_EMPTY_PATH) < 0)
        return -errno;
    int result = change->what & FILE_CHANGE_MODE ? change_mode(server, fd, status, change->mode) : 0;
    if (result < 0 || !(change->what & (FILE_CHANGE_ATIME | FILE_CHANGE_MTIME)))
        return result;

    const struct timespec times[2] = {
        time_to_set(change->what & FILE_CHANGE_ATIME, change->atime),
        time_to_set(change->what & FILE_CHANGE_MTIME, change->mtime),
    };
    return (int)host_result(utimensat(fd, "", times, AT_EMPTY_PATH));
}

int serve_change(struct server *server, struct exchange *exchange)
{
    struct target target = read_target(server, &exchange->request);
    struct file_change change;

    read_fixed(&exchange->request, &change, sizeof change);
    if (!read_finished(&exchange->request))
        return -BREACH;
    struct stat status;
    int result = check_writable(server, target);
    if (result < 0 || (result = check_alterable(server, target, &status)) < 0)
        return result;
    AUTO_CLOSE int fd = target_open(server, target, O_PATH, &status);
    if (fd < 0)
        return fd;
    /* Another mode on a host device would open it to others. */
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return -EPERM;
    if ((result = apply_change(server, fd, &status, &change)) < 0 || (result = host_fstat(fd, &status)) < 0)
        return result;
    reply_with_attributes(exchange, &status);
    return 0;
}

int serve_flush(struct server *server, struct exchange *exchange)
{
    struct target target = { read_slot(server, &exchange->request), "" };

    if (!read_finished(&exchange->request))
        return -BREACH;
    int result = check_writable(server, target);
    if (result < 0)
        return result;
    AUTO_CLOSE int directory = open_beneath(target.slot->fd, ".", O_RDONLY | O_DIRECTORY, 0);
    return directory < 0 ? directory : (int)host_result(fsync(directory));
}

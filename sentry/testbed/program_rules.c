/* The findings that running a program raises. */
#include <linux/magic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sentry/mm/mm.h"
#include "sentry/net/socket/socket.h"
#include "sentry/testbed/rules.h"
#include "sentry/vfs/fd_table.h"

#define LINKERS " ld ld.bfd ld.gold ld.lld lld rust-lld mold ld.mold link tcc strip objcopy install "
#define BUILD_DRIVERS " go cargo zig " /* these write many files, and copy what they have linked */
#define DOWNLOADERS " curl wget aria2c tftp "

/* What a file's `maker` holds. */
enum maker {
    MAKER_OTHER,
    MAKER_BUILD,
    MAKER_DOWNLOAD,
};

void note_maker(const struct task *task, const struct file *file, int open_flags)
{
    struct inode *inode = file->inode;
    int pid = task->process->pid, *reader = &task->kernel->testbed->build_readers[pid % BUILD_READER_SLOTS];

    if (!file_is_writable(file)) {
        if (inode->maker == MAKER_BUILD)
            *reader = pid;
        return;
    }
    if (*reader == pid || runs_one_of(task, LINKERS) ||
        ((inode->attributes.mode & S_IXUSR) && runs_one_of(task, BUILD_DRIVERS)))
        inode->maker = MAKER_BUILD;
    else if (runs_one_of(task, DOWNLOADERS))
        inode->maker = MAKER_DOWNLOAD;
    else if (open_flags & O_TRUNC)
        inode->maker = MAKER_OTHER;
}

static bool is_connection(const struct task *task, int fd)
{
    struct file *file = fd_table_peek(task->fds, fd);
    const struct socket *socket = file ? socket_from_file(file) : NULL;

    return socket && (socket->family == AF_INET || socket->family == AF_INET6);
}

/* Package managers put programs in such folders, in a virtual environment or in the guest's home. */
static bool is_installed(const char *path)
{
    return leads_through(path, "bin") || leads_through(path, "libexec") || leads_through(path, "node_modules") ||
           leads_through(path, "site-packages") || leads_through(path, ".cache");
}

/* Tools write and run scripts in temporary folders all the time, so a script counts only if it was downloaded. */
static bool was_dropped(const struct inode *inode, bool is_script)
{
    return inode->maker == MAKER_DOWNLOAD ||
           (inode->maker == MAKER_OTHER && inode->superblock->magic == TMPFS_MAGIC && !is_script);
}

static enum finding_rule rule_of_file(const struct task *task, const struct file *file, bool is_script)
{
    /* A program may run itself again after an upgrade has removed it. */
    if (!file->path.dentry || file->inode->attributes.nlink == 0)
        return file->inode == task->mm->executable->inode ? NO_FINDING : FINDING_MEMORY_PROGRAM;
    if (is_connection(task, STDIN_FILENO) && is_listed(SHELLS, path_name(&file->path)))
        return FINDING_SOCKET_SHELL;
    return was_dropped(file->inode, is_script) ? FINDING_DROPPED_PROGRAM : NO_FINDING;
}

static void judge_file(struct task *task, struct file *file, bool is_script)
{
    char path[PATH_MAX];
    enum finding_rule rule = rule_of_file(task, file, is_script);

    if (rule == NO_FINDING)
        return;
    bool has_name = file_format_path(task, file, path, sizeof(path)) >= 0;
    if (rule == FINDING_DROPPED_PROGRAM && has_name && is_installed(path))
        return;
    raise_finding(task, &(struct suspicion){ .rule = rule, .target = has_name ? path : NULL, .file = file });
}

void testbed_judge_exec(struct task *task, struct file *named, struct file *program)
{
    if (!task->mm)
        return; /* the user's own command */
    if (named != program)
        judge_file(task, named, true);
    judge_file(task, program, false);
}

/* The top of /proc, and the rules of ownership and access that hold throughout it. */
#include "sentry/fs/proc/proc.h"
#include "sentry/vfs/lock.h"

#include <linux/magic.h>
#include <string.h>

#include "sentry/core/launcher.h"
#include "sentry/fs/proc/internal.h"
#include "sentry/fs/synthetic/facts.h"
#include "sentry/net/net.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/vfs.h"

struct task *proc_subject(const struct synthetic_node *node)
{
    struct task *task = task_find(node->kernel, node->keys[KEY_TID] ? node->keys[KEY_TID] : node->keys[KEY_PID]);

    return task && task->process->leader ? task : NULL;
}

struct task *proc_live_subject(const struct synthetic_node *node)
{
    struct task *task = proc_subject(node);

    if (task && task->state != TASK_ALIVE && node->keys[KEY_TID] == 0)
        task = process_live_task(task->process);
    return task && task->state == TASK_ALIVE && task->thread ? task : NULL;
}

int proc_check_guard(const struct task *viewer, const struct synthetic_node *node)
{
    if (!(node->entry->flags & PROC_GUARDED))
        return 0;
    const struct task *subject = proc_live_subject(node) ?: proc_subject(node);
    if (!subject)
        return -ESRCH;
    return task_may_inspect(viewer, subject, INSPECT_BY_FS_IDS) ? 0 : -EACCES;
}

void proc_append_escaped(struct buffer *buffer, const char *text, const char *special)
{
    for (;; text++) {
        size_t plain = strcspn(text, special);
        buffer_append(buffer, text, plain);
        text += plain;
        if (*text == '\0')
            return;
        buffer_format(buffer, "\\%03o", (unsigned char)*text);
    }
}

int proc_append_formatted(struct buffer *buffer, const char *name, long length)
{
    if (length < 0)
        return (int)length;
    buffer_append(buffer, name, length);
    return 0;
}

int proc_read_host_file(const struct task *task, enum guest_proc_file file, struct buffer *text)
{
    return facts_read_and_close(host_open_guest_file(task->kernel, platform_host_tid(task->thread), file), text);
}

static uint32_t descriptor_link_mode(const struct task *subject, int fd)
{
    const struct file *file = subject->fds ? fd_table_peek(subject->fds, fd) : NULL;
    return S_IFLNK | (file && file_is_readable(file) ? 0500 : 0) | (file && file_is_writable(file) ? 0300 : 0);
}

/* A task's files are its effective user's, or root's while it is not dumpable. Its open folders always show the user.
 */
static void refresh_node(struct synthetic_node *node)
{
    struct attributes *attributes = &node->inode.attributes;
    const struct task *subject = node->keys[KEY_PID] ? proc_subject(node) : NULL;

    if (!subject)
        return;
    bool is_own = node->entry->mode == (S_IFDIR | 0555) || subject->process->is_dumpable;
    attributes->uid = is_own ? subject->cred->uid.effective : 0;
    attributes->gid = is_own ? subject->cred->gid.effective : 0;
    if (node->entry == proc_descriptors.member)
        attributes->mode = descriptor_link_mode(subject, node->keys[KEY_ITEM]);
    /* Programs count their threads by the links of task/. */
    if (node->entry->family && node->entry->family->key == KEY_TID)
        attributes->nlink = 2 + subject->process->task_count + (subject->process->leader->state == TASK_ZOMBIE);
}

static int permit(struct task *task, const struct synthetic_node *node, int access)
{
    if (node->entry->flags & PROC_OPEN_TO_SELF) {
        const struct task *subject = proc_subject(node);
        if (subject && subject->process == task->process)
            return 0;
    }
    int error = inode_permit_by_mode(task, &node->inode, access);
    if (!error)
        error = proc_check_guard(task, node);
    return error == -ESRCH ? -ENOENT : error;
}

static int show_self(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%d", viewer->process->pid);
    return 0;
}

static int show_thread_self(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%d/task/%d", viewer->process->pid, viewer->tid);
    return 0;
}

static int show_locks(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    locks_describe(node->kernel, text);
    return 0;
}

static const char *network_file_name(int number)
{
    return (size_t)number < net_proc_file_count ? net_proc_files[number].name : NULL;
}

static int show_network_file(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct net_proc_file *file = &net_proc_files[node->keys[KEY_ITEM]];

    file->write(file, node->kernel, text);
    return 0;
}

static const struct synthetic_entry network_file = SYNTHETIC_FILE("", .show = show_network_file);
const struct synthetic_family proc_network_files = { &network_file, KEY_ITEM, .name = network_file_name };

static const struct synthetic_entry terminal_entries[] = {
    SYNTHETIC_FILE("drivers", .text = "/dev/tty             /dev/tty        5       0 system:/dev/tty\n"
                                      "/dev/ptmx            /dev/ptmx       5       2 system\n"
                                      "pty_slave            /dev/pts      136 0-1048575 pty:slave\n"
                                      "pty_master           /dev/ptm      128 0-1048575 pty:master\n"),
    SYNTHETIC_END,
};

static const struct synthetic_entry top_entries[] = {
    SYNTHETIC_FILE("cgroups", .text = "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
                                      "cpuset\t0\t1\t1\ncpu\t0\t1\t1\ncpuacct\t0\t1\t1\nblkio\t0\t1\t1\n"
                                      "memory\t0\t1\t1\npids\t0\t1\t1\n"),
    SYNTHETIC_FILE("cmdline", .text = "\n"),
    SYNTHETIC_FILE("cpuinfo", .show = proc_show_cpuinfo),
    SYNTHETIC_FILE("devices", .text = "Character devices:\n  1 mem\n  5 /dev/tty\n  5 /dev/ptmx\n128 ptm\n136 pts\n\n"
                                      "Block devices:\n"),
    SYNTHETIC_FILE("diskstats", .text = ""),
    SYNTHETIC_FILE("filesystems", .text = "nodev\tsysfs\nnodev\ttmpfs\nnodev\tproc\nnodev\tcgroup2\nnodev\tdevpts\n"
                                          "nodev\tmqueue\n\toverlay\n"),
    SYNTHETIC_FILE("loadavg", .show = proc_show_loadavg),
    SYNTHETIC_FILE("locks", .show = show_locks),
    SYNTHETIC_FILE("meminfo", .show = proc_show_meminfo),
    SYNTHETIC_FILE("modules", .text = ""),
    SYNTHETIC_LINK("mounts", .text = "self/mounts"),
    SYNTHETIC_LINK("net", .text = "self/net"),
    SYNTHETIC_FILE("partitions", .text = "major minor  #blocks  name\n\n"),
    SYNTHETIC_LINK("self", .show = show_self),
    SYNTHETIC_FILE("stat", .show = proc_show_machine_stat),
    SYNTHETIC_FILE("swaps", .text = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n"),
    SYNTHETIC_FOLDER("sys", .children = proc_settings),
    SYNTHETIC_LINK("thread-self", .show = show_thread_self),
    SYNTHETIC_FOLDER("tty", .children = terminal_entries),
    SYNTHETIC_FILE("uptime", .show = proc_show_uptime),
    SYNTHETIC_FILE("version", .text = "Linux version " KERNEL_RELEASE " (agentsentry) " KERNEL_VERSION "\n"),
    SYNTHETIC_FILE("vmstat", .show = proc_show_vmstat),
    SYNTHETIC_END,
};

static const struct synthetic_entry top = SYNTHETIC_FOLDER("", .children = top_entries, .family = &proc_processes);

static const struct synthetic_type proc_type = {
    .name = "proc",
    .magic = PROC_SUPER_MAGIC,
    .root = &top,
    .refresh = refresh_node,
    .permit = permit,
};

int procfs_new(struct kernel *kernel, struct inode **root)
{
    return synthetic_new(kernel, &proc_type, root);
}

int procfs_folder_process(struct inode *inode, struct process **process)
{
    if (inode->superblock->magic != PROC_SUPER_MAGIC || synthetic_node_of(inode)->entry != proc_processes.member)
        return -EBADF;
    const struct task *subject = proc_subject(synthetic_node_of(inode));
    if (!subject)
        return -ESRCH;
    *process = subject->process;
    return 0;
}

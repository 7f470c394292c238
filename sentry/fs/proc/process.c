/* The folders /proc/PID and /proc/PID/task/TID, and the small files in them. */
#include <stdlib.h>

#include "sentry/fs/proc/internal.h"
#include "sentry/mm/mm.h"

#define OOM_ADJUSTMENT_LIMIT 1000
#define IDENTITY_MAP "         0          0 4294967295\n"

#define GUARDED_FILE(label, permissions, ...)                                                \
    {                                                                                        \
        .name = (label), .mode = S_IFREG | (permissions), .flags = PROC_GUARDED, __VA_ARGS__ \
    }

static int follow_executable(struct task *viewer, const struct synthetic_node *node, struct path *result)
{
    const struct task *task = proc_live_subject(node);
    return task && task->mm ? file_get_path(task->mm->executable, result) : -ENOENT;
}

static int show_executable(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_live_subject(node);
    char name[PATH_MAX];

    if (!task || !task->mm)
        return -ENOENT;
    return proc_append_formatted(text, name, file_format_path(viewer, task->mm->executable, name, sizeof(name)));
}

enum place {
    PLACE_CWD,
    PLACE_ROOT,
};

static int follow_place(struct task *viewer, const struct synthetic_node *node, struct path *result)
{
    const struct task *task = proc_live_subject(node);

    if (!task || !task->fs)
        return -ENOENT;
    *result = path_get(node->entry->argument == PLACE_ROOT ? &task->fs->root : &task->fs->cwd);
    return 0;
}

static int show_place(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    AUTO_PATH struct path path = { 0 };
    char name[PATH_MAX];

    int error = follow_place(viewer, node, &path);
    return error ? error : proc_append_formatted(text, name, path_format(viewer, &path, name, sizeof(name)));
}

static int show_name(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_subject(node);

    if (!task)
        return -ESRCH;
    buffer_format(text, "%s\n", task->comm);
    return 0;
}

static int store_name(struct task *writer, const struct synthetic_node *node, const char *text)
{
    struct task *task = proc_subject(node);

    if (!task)
        return -ESRCH;
    if (task->process != writer->process)
        return -EINVAL;
    task_set_comm(task, text);
    return 0;
}

static int show_oom_adjustment(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_subject(node);

    if (!task)
        return -ESRCH;
    buffer_format(text, "%d\n", task->process->oom_score_adjustment);
    return 0;
}

static int store_oom_adjustment(struct task *writer, const struct synthetic_node *node, const char *text)
{
    struct task *task = proc_subject(node);
    char *end;
    long value = strtol(text, &end, 0);

    if (end == text || *end != '\0' || value < -OOM_ADJUSTMENT_LIMIT || value > OOM_ADJUSTMENT_LIMIT)
        return -EINVAL;
    if (!task)
        return -ESRCH;
    if (value < MIN(task->process->oom_score_adjustment, 0) && !task_has_capability(writer, CAP_SYS_RESOURCE))
        return -EACCES;
    task->process->oom_score_adjustment = (int)value;
    return 0;
}

static int show_personality(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    int error = proc_check_guard(viewer, node);
    if (!error)
        buffer_format(text, "%08x\n", proc_subject(node)->personality);
    return error;
}

/* The sandbox has no block device, so the last three stay at 0. */
static int show_io(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    int error = proc_check_guard(viewer, node);
    if (error)
        return error;
    const struct process *process = proc_subject(node)->process;
    buffer_format(text, "rchar: %lu\nwchar: %lu\nsyscr: %lu\nsyscw: %lu\n", process->reads.bytes, process->writes.bytes,
                  process->reads.calls, process->writes.calls);
    buffer_append_text(text, "read_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n");
    return 0;
}

static void append_children(struct buffer *text, const struct task *task, const struct list *children)
{
    list_for_each(child, children, struct process, sibling_link) {
        if ((child->creator ?: task->process->leader) == task)
            buffer_format(text, "%d ", child->pid);
    }
}

static int show_children(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const struct task *task = proc_subject(node);

    if (task) {
        append_children(text, task, &task->process->children);
        append_children(text, task, &task->process->zombies);
    }
    return 0;
}

static const struct synthetic_entry task_entries[] = {
    GUARDED_FILE("auxv", 0400, .show = proc_show_auxv),
    SYNTHETIC_FILE("cgroup", .text = "0::/\n"),
    SYNTHETIC_FILE("cmdline", .show = proc_show_arguments),
    { "comm", S_IFREG | 0644, PROC_OPEN_TO_SELF, .show = show_name, .store = store_name },
    SYNTHETIC_FILE("cpuset", .text = "/\n"),
    SYNTHETIC_LINK("cwd", .flags = PROC_GUARDED, .argument = PLACE_CWD, .show = show_place, .follow = follow_place),
    GUARDED_FILE("environ", 0400, .show = proc_show_environment),
    SYNTHETIC_LINK("exe", .flags = PROC_GUARDED, .show = show_executable, .follow = follow_executable),
    { "fd", S_IFDIR | 0500, PROC_OPEN_TO_SELF, .family = &proc_descriptors },
    SYNTHETIC_FOLDER("fdinfo", .flags = PROC_GUARDED, .family = &proc_descriptor_details),
    SYNTHETIC_FILE("gid_map", .text = IDENTITY_MAP),
    SYNTHETIC_FILE("limits", .show = proc_show_limits),
    GUARDED_FILE("maps", 0444, .show = proc_show_mappings, .argument = GUEST_PROC_MAPS),
    GUARDED_FILE("mem", 0600, .open = proc_open_memory),
    SYNTHETIC_FILE("mountinfo", .show = proc_show_mountinfo),
    SYNTHETIC_FILE("mounts", .show = proc_show_mounts),
    SYNTHETIC_FOLDER("net", .family = &proc_network_files),
    SYNTHETIC_FILE("oom_score", .text = "0\n"),
    { "oom_score_adj", S_IFREG | 0644, .show = show_oom_adjustment, .store = store_oom_adjustment },
    GUARDED_FILE("personality", 0400, .show = show_personality),
    SYNTHETIC_LINK("root", .flags = PROC_GUARDED, .argument = PLACE_ROOT, .show = show_place, .follow = follow_place),
    SYNTHETIC_FILE("schedstat", .show = proc_show_schedstat),
    SYNTHETIC_FILE("setgroups", .text = "allow\n"),
    GUARDED_FILE("smaps", 0444, .show = proc_show_mappings, .argument = GUEST_PROC_SMAPS),
    GUARDED_FILE("smaps_rollup", 0444, .show = proc_show_mappings, .argument = GUEST_PROC_SMAPS_ROLLUP),
    SYNTHETIC_FILE("stat", .show = proc_show_stat),
    SYNTHETIC_FILE("statm", .show = proc_show_statm),
    SYNTHETIC_FILE("status", .show = proc_show_status),
    SYNTHETIC_FILE("uid_map", .text = IDENTITY_MAP),
    SYNTHETIC_FILE("wchan", .text = "0"),
    SYNTHETIC_END,
};

static bool has_thread(const struct synthetic_node *folder, int tid)
{
    const struct task *subject = proc_subject(folder), *thread = task_find(folder->kernel, tid);
    return subject && thread && thread->process == subject->process;
}

static void list_threads(const struct synthetic_node *folder, struct synthetic_listing *listing)
{
    const struct task *subject = proc_subject(folder);

    if (!subject)
        return;
    synthetic_list(listing, subject->process->pid);
    list_for_each(thread, &subject->process->tasks, struct task, process_link) {
        if (!task_is_leader(thread))
            synthetic_list(listing, thread->tid);
    }
}

static const struct synthetic_entry thread_entries[] = {
    SYNTHETIC_FILE("children", .show = show_children),
    SYNTHETIC_END,
};

static const struct synthetic_entry thread_folder =
    SYNTHETIC_FOLDER("", .children = thread_entries, .shared_children = task_entries);
static const struct synthetic_family threads = { &thread_folder, KEY_TID, .has = has_thread, .list = list_threads };

/* As in Linux, a thread's id is not listed at the top, but works there. */
static bool has_task(const struct synthetic_node *folder, int tid)
{
    return task_find(folder->kernel, tid) != NULL;
}

static void list_processes(const struct synthetic_node *folder, struct synthetic_listing *listing)
{
    list_for_each(process, &folder->kernel->tasks->processes, struct process, kernel_link)
        synthetic_list(listing, process->pid);
}

static const struct synthetic_entry process_entries[] = {
    GUARDED_FILE("io", 0400, .show = show_io),
    SYNTHETIC_FOLDER("task", .family = &threads),
    SYNTHETIC_END,
};

static const struct synthetic_entry process_folder =
    SYNTHETIC_FOLDER("", .children = process_entries, .shared_children = task_entries);
const struct synthetic_family proc_processes = { &process_folder, KEY_PID, .has = has_task, .list = list_processes };

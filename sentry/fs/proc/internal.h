/* What the files of sentry/fs/proc/ share with each other only. */
#pragma once

#include "gofer/protocol/launcher.h"
#include "sentry/fs/synthetic/synthetic.h"
#include "sentry/task/table.h"
#include "sentry/task/task.h"

enum proc_key {
    KEY_PID,
    KEY_TID, /* 0 for the process as a whole */
    KEY_ITEM,
};

enum proc_flags {
    PROC_GUARDED = 1 << 0,      /* only for a viewer that could trace the subject */
    PROC_OPEN_TO_SELF = 1 << 1, /* the subject's own threads pass, whatever the mode */
};

/* The task that a node is about: a thread, or a process's leader. It may be a zombie. NULL once it has gone. */
struct task *proc_subject(const struct synthetic_node *node);
/* The subject, or for a process whose leader has ended, a thread that lives on. NULL if there is none. */
struct task *proc_live_subject(const struct synthetic_node *node);
/* Checks PROC_GUARDED. An open text file asks again on each read, since its subject may have gained privilege. */
int proc_check_guard(const struct task *viewer, const struct synthetic_node *node);

/* R, S, T, t or Z. A task in a native sleep counts as running: only the host knows better.
 */
char task_state_letter(const struct task *task);

/* Appends `text`, with each of the bytes in `special` as a backslash and three octal digits. */
void proc_append_escaped(struct buffer *buffer, const char *text, const char *special);
/* Appends a name that path_format or one of its kin has written, or passes on its error. */
int proc_append_formatted(struct buffer *buffer, const char *name, long length);

/* Appends the host's own /proc file for a live task. 0 or a negative errno. */
int proc_read_host_file(const struct task *task, enum guest_proc_file file, struct buffer *text);

extern const struct synthetic_family proc_processes, proc_descriptors, proc_descriptor_details, proc_network_files;
extern const struct synthetic_entry proc_settings[];

int proc_open_memory(struct task *viewer, struct inode *inode, int flags, struct file **result);

synthetic_show proc_show_stat, proc_show_statm, proc_show_status, proc_show_schedstat, proc_show_limits;
synthetic_show proc_show_mappings, proc_show_arguments, proc_show_environment, proc_show_auxv;
synthetic_show proc_show_mounts, proc_show_mountinfo;
synthetic_show proc_show_cpuinfo, proc_show_meminfo, proc_show_machine_stat, proc_show_uptime, proc_show_loadavg;
synthetic_show proc_show_vmstat;

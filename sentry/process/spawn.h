/* Starts a command from nothing: the sandbox's first, and those of `exec`. */
#pragma once

#include "base/macros.h"

struct account;
struct cred;
struct fd_table;
struct fs_context;
struct kernel;
struct process;
struct task;

/* Embed this in whatever wants to hear of the command's end. It must live until then. */
struct exit_watcher {
    /*
     * Called once, when the last task has ended; `process->exit_status` is final. Must not park. It is for the watcher
     * to call tty_end_session(), now or later.
     */
    void (*exited)(struct exit_watcher *watcher, struct process *process);
};

struct spawn_request {
    /* process_spawn() takes over these three references, even when it fails. */
    const struct cred *cred; /* or NULL for the policy's identity */
    struct fd_table *fds;
    struct fs_context *fs;

    /*
     * Runs on the new task's fiber, with the stub as its image: change directory, take a terminal, and exec. Returns
     * 0 to enter the guest, or the code with which the process exits. `error` is the negative errno if the task could
     * not be given a host thread, and then it must not return 0.
     */
    MAY_WAIT int (*start)(struct task *task, int error, void *argument);
    void *argument;
    struct exit_watcher *watcher;
    struct account *account; /* borrowed */
};

/*
 * The process leads a new session, and is the reaper's child, or process 1 if there is none yet. Never parks.
 * Returns the pid, or a negative errno if no callback will run.
 */
int process_spawn(struct kernel *kernel, const struct spawn_request *request);

/*
 * For `start`, before it execs: gives the host process these arguments, or their first page, as its command line.
 * A guest's own exec does that by itself. It costs a host exec, so it is for where a host's `ps` is relied on.
 */
void task_title_on_host(struct task *task, const char *const *arguments);

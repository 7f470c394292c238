/* Process groups and sessions. Each keeps its id from being reused for as long as anything refers to it. */
#pragma once

#include "base/list.h"

struct kernel;
struct process;
struct task;

struct session {
    struct kernel *kernel;
    int id;
    unsigned references;
    struct tty *tty;                           /* the controlling terminal or NULL; sentry/tty/ sets and clears it */
    void (*tell_tty_of_stop)(struct tty *tty); /* likewise: called when one of its processes has stopped */
    bool is_outer_job; /* likewise: its leader's group is a job of the user's shell, which can continue it */
};

struct process_group {
    int id;
    unsigned references;
    struct session *session;
    struct list members; /* struct process.group_link; may be empty while a terminal refers to the group */
};

/* The _put functions accept NULL. */
struct session *session_get(struct session *session);
void session_put(struct session *session);
struct process_group *group_get(struct process_group *group);
void group_put(struct process_group *group);

struct session *process_session(const struct process *process);
bool process_leads_session(const struct process *process);

/* Moves the process to `group`, or with NULL out of any. */
void process_join_group(struct process *process, struct process_group *group);
/* Whether a member with this parent keeps the group from being orphaned. */
bool process_anchors_group(const struct process *parent, const struct process_group *group);

/* Whether no live member has a parent in another group of the same session, and it is no outer job. */
bool group_is_orphaned(const struct process_group *group);

/* setpgid() and setsid(), with their errors. The second returns the new id. */
int process_set_group(struct task *caller, int pid, int pgid);
int process_start_session(struct process *process);

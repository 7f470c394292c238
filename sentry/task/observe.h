/*
 * Any subsystem reports here what a guest did and what it was refused. Nothing here parks the fiber or fails.
 * `task` is the one that asked. See policy/event.h for the meaning of each field.
 */
#pragma once

#include <stdbool.h>

#include "policy/event.h"

struct account;
struct error;
struct kernel;
struct process;
struct task;

int observe_init(struct kernel *kernel, struct error *error);
void observe_destroy(struct kernel *kernel);

/* Whether anyone listens to observe_event(). Ask before building a path for it. */
bool observe_is_auditing(const struct task *task);

/* Reports something that has succeeded. Does nothing unless observe_is_auditing(). */
void observe_event(struct task *task, const struct event *event);
/* The same, for one that the launcher needs whether or not it keeps a log. */
void observe_event_always(struct task *task, const struct event *event);

/* Reports a refusal by the policy, not an ordinary error. Always on. */
void observe_denial(struct task *task, enum denial_rule rule, const char *operation, const char *target,
                    const char *detail);

/* The same for the path that the task is walking. */
void observe_path_denial(struct task *task, enum denial_rule rule, const char *path);
/* DENIAL_NOT_MOUNTED for such a path, as it was spelled. `missing` is its start, up to the first name that is not
 * there. */
void observe_missing_path(struct task *task, const char *path, const char *missing);

/* Reports that the task has opened a file whose secrets are masked. Always on. */
void observe_masking(struct task *task, const char *path);

/* Reports a change that is neither in a scratch folder nor kept. Always on. */
void observe_vanishing(struct task *task, enum vanishing_change change, const char *path, const char *mount_point);

/* Reports that a limit was hit. `task` may be NULL. For LIMIT_OUTPUT the launcher then ends the sandbox. */
void observe_limit(struct kernel *kernel, struct task *task, enum limit_kind limit);
/* The same, of the command for which the sentry is working: see account_switch(). */
void observe_limit_of_acting(struct kernel *kernel, enum limit_kind limit);
/* Reports LIMIT_MEMORY. The launcher decides whether the sandbox ends with that command. */
void observe_out_of_memory(struct kernel *kernel, const struct account *killed);

/* Call when RLIMIT_CPU, _FSIZE, _NPROC or _NOFILE stops a process. Reports it unless a guest chose that limit. */
void observe_ulimit(struct process *process, int resource);

/* Reports a syscall, or the `part` of one (may be NULL), that we lack. `name` is NULL for an unknown number. */
void observe_unimplemented(struct task *task, long number, const char *name, const char *part);

/* Call when a task is found to lack a capability. Reports it if --cap-drop is the likely cause of a failure. */
void observe_lacking_capability(const struct task *task, int capability);

/* Sends what observe_path_denial() and observe_unimplemented() have put by. */
void observe_flush(struct kernel *kernel);

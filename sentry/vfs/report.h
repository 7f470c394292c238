/*
 * Tells the audit log what guests do to files, and the user what they were refused.
 */
#pragma once

#include "policy/event.h"
#include "sentry/vfs/path.h"

/* Reports an event about `path`, and about `second` unless that is NULL. Costs one test when nobody listens. */
void report_path(struct task *task, enum event_kind kind, const struct path *path, const struct path *second);
/*
 * Call when nothing is at `place`, on the way to `rest`. Outside every host tree, that may mean a missing -v. If a
 * guest then makes that name itself, report_path() tells of it even without an audit log, since nothing was lacking
 * after all.
 */
void report_missing(struct task *task, const struct path *place, const char *rest);
/* Whether that reports anything for a name in this folder. */
bool reports_missing_in(struct task *task, const struct path *folder);
/* Call after any change, and for a removal before the name is forgotten. Costs one test unless it `loses_changes`. */
void report_vanishing(struct task *task, enum vanishing_change change, const struct path *path);
/* 0, or -EROFS for a read-only mount or a frozen folder, with the refusal reported. The kernel itself may write
 * anywhere. */
int check_writable_mount(struct task *task, const struct path *path);

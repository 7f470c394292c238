/*
 * What the sentry tells the launcher, and the few things that it asks of it, since it opens no host file itself.
 * A request is one short synchronous round trip. Nothing here parks the fiber.
 */
#pragma once

#include "base/channel.h"
#include "base/wire.h"
#include "gofer/protocol/launcher.h"

struct kernel;

/* Sends an enum sentry_notice. It blocks the thread while the launcher is behind, so that no event is lost. */
void launcher_notify(struct kernel *kernel, const struct wire_writer *notice);

/*
 * Opens /proc/PID/task/TID/FILE of a guest's host thread, read-only, for pread(). The launcher refuses a thread that
 * the sentry does not trace. Returns a host descriptor that the caller closes, or a negative errno.
 */
int host_open_guest_file(struct kernel *kernel, int host_tid, enum guest_proc_file file);

/* Opens one of a fixed list of host files that describe the machine. Returns as above. */
int host_open_fact(struct kernel *kernel, enum host_fact fact);

/* Opens a memfd again, read-only, with an offset of its own. Returns as above. */
int host_reopen_read_only(struct kernel *kernel, int memfd);

/* SERVICE_VIEW, which takes as long as sealing does. Returns 0, also if the launcher has gone, or a negative errno. */
int launcher_ask_for_view(struct kernel *kernel, enum view_occasion occasion, uint32_t command, int open_files,
                          struct view_answer *answer, struct channel_fds *fds);

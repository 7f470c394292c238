/*
 * What the rest of the sentry needs of the network. The socket calls themselves are in sentry/net/socket.h.
 */
#pragma once

#include <stddef.h>

struct buffer;
struct error;
struct inode;
struct kernel;

/* Makes kernel->net, from the policy and the channel to the net gofer, if there is one. */
int net_init(struct kernel *kernel, struct error *error);
void net_destroy(struct kernel *kernel);

/*
 * Makes `inode`, a socket inode, lead to the host Unix socket that policy->mounts[mount_index] grants. Takes a
 * reference of its own. Call after net_init(). Returns 0 or -ENOMEM.
 */
int net_attach_host_socket(struct kernel *kernel, struct inode *inode, size_t mount_index);

/* A file of /proc/net. `write` appends its whole text. */
struct net_proc_file {
    const char *name;
    void (*write)(struct kernel *kernel, struct buffer *text);
};

extern const struct net_proc_file net_proc_files[];
extern const size_t net_proc_file_count;

/* What /proc/sys/net shows. */
#define NET_BUFFER_BYTES 212992 /* a socket's to begin with, and the most that may be asked for */
#define NET_BACKLOG_MAX 4096
#define NET_EPHEMERAL_FIRST 32768
#define NET_EPHEMERAL_LAST 60999

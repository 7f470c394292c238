/*
 * A change rests on the version of the host's file that the guest read, which may be older than the one that it
 * replaces. That is how review knows that the user's edit would be lost.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "sentry/core/kernel.h"
#include "sentry/fs/overlay/node.h"
#include "sentry/task/task.h"

/* A file that is removed is copied only if it is this small, and its remover has read it, as `patch` does. */
#define REMOVED_BASE_MAX MIB
#define SNIFFED_BYTES 1024

/* It outlives the node, which the caches may drop. A collision of keys could only cause a false conflict. */
struct host_reads {
    struct hash_node by_key;
    struct {
        struct held_version version;
        int reader; /* the last process to open it, or 0 if there is no such version */
    } latest, earlier;
};

static struct holder *recorder_of(const struct overlay_node *node)
{
    return holder_of(node) && holder_of(node)->may.record && node->host && node->host->parent ? holder_of(node) : NULL;
}

static uint64_t hash_of_key(const struct holder *holder, const char *key)
{
    return hash_bytes(key, strlen(key), holder->cache->kernel->hash_seed);
}

static struct host_reads *find_reads(const struct holder *holder, const char *key)
{
    return hash_next_match(&holder->reads, NULL, hash_of_key(holder, key), offsetof(struct host_reads, by_key));
}

struct held_version base_version_of(const struct host_node *host)
{
    const struct file_attributes *attributes = &host->attributes;

    return (struct held_version){ attributes->inode, attributes->size, attributes->mtime,
                                  attributes->ctime, attributes->mode, attributes->masked_as };
}

static bool is_same_version(const struct held_version *left, const struct held_version *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

int base_note_read(struct task *task, struct overlay_node *node, const struct held_version *version)
{
    struct holder *holder = recorder_of(node);

    if (!holder || !task)
        return 0;
    if (!node->reads && !(node->reads = find_reads(holder, key_of_host(node)))) {
        if (!(node->reads = NEW(struct host_reads)))
            return -ENOMEM;
        hash_insert(&holder->reads, &node->reads->by_key, hash_of_key(holder, holder->key.data));
    }
    struct host_reads *reads = node->reads;
    if (!is_same_version(&reads->latest.version, version))
        reads->earlier = reads->latest;
    reads->latest.version = *version;
    reads->latest.reader = task->process->pid;
    if (reads->earlier.reader == reads->latest.reader)
        reads->earlier.reader = 0;
    return 0;
}

void base_forget_reads(struct holder *holder, const char *key)
{
    struct host_reads *reads = find_reads(holder, key);

    if (reads)
        reads->latest.reader = reads->earlier.reader = 0;
}

void base_free_reads(struct holder *holder)
{
    hash_free_all(&holder->reads, offsetof(struct host_reads, by_key));
}

/* What the writer itself read last. Failing that, what anybody did, unless the change keeps the present content. */
static struct held_version choose_version(const struct task *task, const struct overlay_node *node, bool keeps_content)
{
    const struct host_reads *reads = find_reads(holder_of(node), key_of_host(node));
    int writer = task ? task->process->pid : -1;

    if (reads && reads->earlier.reader == writer)
        return reads->earlier.version;
    if (reads && reads->latest.reader && (reads->latest.reader == writer || !keeps_content))
        return reads->latest.version;
    return base_version_of(node->host);
}

void base_record(struct task *task, const struct overlay_node *node)
{
    struct holder *holder = recorder_of(node);

    if (!holder)
        return;
    const struct held_version version = choose_version(task, node, node->inode.attributes.nlink && first_name(node));
    journal_write_record(&holder->journal.frame,
                         &(struct journal_record){ JOURNAL_BASE, .text = key_of_host(node), .base = version });
}

static bool is_worth_copying(const struct task *task, const struct overlay_node *node, enum base_fate fate)
{
    const struct holder *holder = holder_of(node);
    const struct host_reads *reads = find_reads(holder, key_of_host(node));
    uint64_t size = node->host->attributes.size, limit = holder->cache->kernel->policy->limits.disk_bytes;

    if (!holder->may.keep_content || size > HELD_BASE_MAX || (limit && holder->base_bytes + size > limit))
        return false;
    return fate != BASE_IS_REMOVED ||
           (size <= REMOVED_BASE_MAX && task && reads && reads->latest.reader == task->process->pid);
}

/* Git's files can be merged although they are no text. */
static bool can_be_merged(const struct overlay_node *node)
{
    const char *key = key_of_host(node);
    char start[SNIFFED_BYTES];
    long count = pread(node->host->fd, start, sizeof start, 0);

    return key[0] == HELD_AREA_GIT || strstr(key, "/.git/") || (count >= 0 && !memchr(start, 0, (size_t)count));
}

/* Gives the copy's number, or 0. Sealing can still copy the host's file, unless that has changed by then. */
static uint64_t copy_base(struct overlay_node *node, const struct held_version *version)
{
    struct holder *holder = holder_of(node);
    uint64_t number = ++holder->last_id;

    if (host_node_refresh_from(node->host, node->host->fd) < 0)
        return 0;
    const struct held_version present = base_version_of(node->host);
    if (!is_same_version(version, &present) || !can_be_merged(node))
        return 0;
    AUTO_CLOSE int fd = layer_create_file(holder, number);
    if (fd >= 0 && disk_copy(disk_of(node), node->host->fd, fd, (int64_t)version->size) == 0) {
        holder->base_bytes += version->size;
        return number;
    }
    layer_remove_file(holder, number);
    return 0;
}

void base_keep(struct task *task, struct overlay_node *node, enum base_fate fate)
{
    struct holder *holder = recorder_of(node);

    if (!holder || holder->journal.fd < 0)
        return;
    bool is_open = is_worth_copying(task, node, fate) && host_node_open(node->host) == 0;
    struct journal_record record = { JOURNAL_COPIED, .base = choose_version(task, node, fate == BASE_IS_COPIED) };
    if (is_open) {
        /* A base is not worth the room that is kept for removing files. */
        struct reserve *reserve = &disk_of(node)->reserve;
        bool was_freeing = reserve_set_freeing(reserve, false);
        record.number = copy_base(node, &record.base);
        reserve_set_freeing(reserve, was_freeing);
        host_node_close(node->host);
    }
    record.text = key_of_host(node);
    if (record.number || fate != BASE_IS_REMOVED)
        journal_write_record(&holder->journal.frame, &record);
}

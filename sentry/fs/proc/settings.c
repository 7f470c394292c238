/* /proc/sys. These are the sentry's own bounds, or the host's where the host applies them, and none can be changed. */

#include "base/hash.h"
#include "base/host.h"
#include "sentry/fs/proc/internal.h"
#include "sentry/fs/synthetic/facts.h"
#include "sentry/ipc/aio.h"
#include "sentry/ipc/message.h"
#include "sentry/ipc/pipe.h"
#include "sentry/ipc/semaphore.h"
#include "sentry/mm/shm.h"
#include "sentry/net/net.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/inotify.h"

#define OVERFLOW_ID 65534
#define UUID_BYTES 16

#define NUMBER(label, value) SYNTHETIC_FILE(label, .show = show_number, .argument = (value))
#define HOST_FACT(label, fact) SYNTHETIC_FILE(label, .show = facts_show_host_fact, .argument = (fact))

static int show_number(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%lu\n", node->entry->argument);
    return 0;
}

static int show_hostname(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%s\n", node->kernel->tasks->hostname);
    return 0;
}

static int show_domain_name(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%s\n", node->kernel->tasks->domain_name);
    return 0;
}

static int show_task_limit(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%u\n", node->kernel->tasks->task_limit);
    return 0;
}

static int show_port_range(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%d\t%d\n", NET_EPHEMERAL_FIRST, NET_EPHEMERAL_LAST);
    return 0;
}

static int show_semaphore_limits(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    buffer_format(text, "%d\t%d\t%d\t%d\n", SEMAPHORES_PER_SET_MAX, SEMAPHORES_PER_SET_MAX * SEMAPHORE_SETS_MAX,
                  SEMAPHORE_OPERATIONS_MAX, SEMAPHORE_SETS_MAX);
    return 0;
}

static void append_uuid(struct buffer *text, uint8_t bytes[UUID_BYTES])
{
    bytes[6] = (bytes[6] & 0x0f) | 0x40; /* version 4: random */
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    for (int i = 0; i < UUID_BYTES; i++)
        buffer_format(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    buffer_append_char(text, '\n');
}

static int show_fresh_uuid(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    uint8_t bytes[UUID_BYTES];

    host_random(bytes, sizeof(bytes));
    append_uuid(text, bytes);
    return 0;
}

/* Each sandbox is a boot of its own. */
static int show_boot_id(struct task *viewer, const struct synthetic_node *node, struct buffer *text)
{
    const int64_t *moment = &node->kernel->boot_time;
    uint64_t halves[2] = { hash_bytes(moment, sizeof(*moment), 1), hash_bytes(moment, sizeof(*moment), 2) };

    append_uuid(text, (uint8_t *)halves);
    return 0;
}

static const struct synthetic_entry random_settings[] = {
    SYNTHETIC_FILE("boot_id", .show = show_boot_id),
    NUMBER("entropy_avail", 256),
    NUMBER("poolsize", 256),
    SYNTHETIC_FILE("uuid", .show = show_fresh_uuid),
    SYNTHETIC_END,
};

static const struct synthetic_entry kernel_settings[] = {
    NUMBER("cap_last_cap", CAP_LAST_CAP),
    SYNTHETIC_FILE("core_pattern", .text = "core\n"),
    SYNTHETIC_FILE("domainname", .show = show_domain_name),
    SYNTHETIC_FILE("hostname", .show = show_hostname),
    NUMBER("msgmax", MESSAGE_BYTES_MAX),
    NUMBER("msgmnb", MESSAGE_QUEUE_BYTES),
    NUMBER("msgmni", MESSAGE_QUEUES_MAX),
    NUMBER("ngroups_max", CRED_MAX_GROUPS),
    SYNTHETIC_FILE("osrelease", .text = KERNEL_RELEASE "\n"),
    SYNTHETIC_FILE("ostype", .text = "Linux\n"),
    NUMBER("overflowgid", OVERFLOW_ID),
    NUMBER("overflowuid", OVERFLOW_ID),
    NUMBER("pid_max", PID_LIMIT),
    SYNTHETIC_FOLDER("random", .children = random_settings),
    NUMBER("randomize_va_space", 2),
    SYNTHETIC_FILE("sem", .show = show_semaphore_limits),
    NUMBER("shmall", SHM_MAX_BYTES),
    NUMBER("shmmax", SHM_MAX_BYTES),
    NUMBER("shmmni", SHM_MAX_SEGMENTS),
    SYNTHETIC_FILE("threads-max", .show = show_task_limit),
    SYNTHETIC_FILE("version", .text = KERNEL_VERSION "\n"),
    SYNTHETIC_END,
};

static const struct synthetic_entry inotify_settings[] = {
    NUMBER("max_queued_events", INOTIFY_MAX_QUEUED_EVENTS),
    NUMBER("max_user_instances", INOTIFY_MAX_INSTANCES),
    NUMBER("max_user_watches", INOTIFY_MAX_WATCHES),
    SYNTHETIC_END,
};

static const struct synthetic_entry file_settings[] = {
    NUMBER("aio-max-nr", AIO_EVENTS_MAX),
    NUMBER("dir-notify-enable", 1),
    NUMBER("file-max", INT64_MAX),
    SYNTHETIC_FOLDER("inotify", .children = inotify_settings),
    NUMBER("nr_open", FD_TABLE_LIMIT),
    NUMBER("overflowgid", OVERFLOW_ID),
    NUMBER("overflowuid", OVERFLOW_ID),
    NUMBER("pipe-max-size", PIPE_MAX_BYTES),
    NUMBER("protected_hardlinks", 1),
    NUMBER("protected_symlinks", 0),
    SYNTHETIC_END,
};

static const struct synthetic_entry memory_settings[] = {
    HOST_FACT("max_map_count", HOST_FACT_MAX_MAP_COUNT),
    HOST_FACT("mmap_min_addr", HOST_FACT_MMAP_MIN_ADDR),
    HOST_FACT("overcommit_memory", HOST_FACT_OVERCOMMIT_MEMORY),
    SYNTHETIC_END,
};

static const struct synthetic_entry socket_settings[] = {
    NUMBER("rmem_default", NET_BUFFER_BYTES), NUMBER("rmem_max", NET_BUFFER_BYTES),
    NUMBER("somaxconn", NET_BACKLOG_MAX),     NUMBER("wmem_default", NET_BUFFER_BYTES),
    NUMBER("wmem_max", NET_BUFFER_BYTES),     SYNTHETIC_END,
};

static const struct synthetic_entry ipv4_settings[] = {
    NUMBER("ip_forward", 0),
    SYNTHETIC_FILE("ip_local_port_range", .show = show_port_range),
    NUMBER("ip_unprivileged_port_start", 0),
    SYNTHETIC_FILE("ping_group_range", .text = "0\t2147483647\n"),
    SYNTHETIC_END,
};

static const struct synthetic_entry ipv6_settings[] = {
    NUMBER("bindv6only", 0),
    SYNTHETIC_END,
};

static const struct synthetic_entry network_settings[] = {
    SYNTHETIC_FOLDER("core", .children = socket_settings),
    SYNTHETIC_FOLDER("ipv4", .children = ipv4_settings),
    SYNTHETIC_FOLDER("ipv6", .children = ipv6_settings),
    SYNTHETIC_END,
};

const struct synthetic_entry proc_settings[] = {
    SYNTHETIC_FOLDER("fs", .children = file_settings),
    SYNTHETIC_FOLDER("kernel", .children = kernel_settings),
    SYNTHETIC_FOLDER("net", .children = network_settings),
    SYNTHETIC_FOLDER("vm", .children = memory_settings),
    SYNTHETIC_END,
};

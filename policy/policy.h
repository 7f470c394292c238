/*
 * What a sandbox is granted, as plain data.
 *
 * The launcher builds one policy, which owns every string and array. The gofers and the sentry each get a copy of their
 * part, so a subverted sentry cannot alter what a gofer enforces. A new pointer here needs a line in pack.c.
 */
#pragma once

#include "policy/glob_set.h"
#include "policy/net.h"
#include "policy/testbed.h"

enum policy_mount_kind {
    POLICY_MOUNT_HOST,    /* the host folder or regular file `host_path`, through the file gofer */
    POLICY_MOUNT_SOCKET,  /* the host Unix socket `host_path`, through the net gofer; `mode` is 0666 unless set */
    POLICY_MOUNT_TMPFS,   /* empty, with `mode`, `uid`, `gid` and `size` */
    POLICY_MOUNT_PROC,    /* the sandbox's /proc */
    POLICY_MOUNT_SYS,     /* the sandbox's /sys */
    POLICY_MOUNT_DEV,     /* the sandbox's /dev, with pts/ */
    POLICY_MOUNT_FILE,    /* no mount: a regular file that holds `text`, with `mode`, `uid` and `gid` */
    POLICY_MOUNT_SYMLINK, /* no mount: a symbolic link to `text` */
    POLICY_MOUNT_FOLDER,  /* no mount: a folder with `mode`, `uid` and `gid`, unless one is there */
};

/* What becomes of the guest's writes beneath a mount. */
enum policy_writes {
    POLICY_WRITES_REFUSED, /* EROFS */
    POLICY_WRITES_VANISH,  /* kept until the sandbox ends */
    POLICY_WRITES_HELD,    /* kept in the store, for review or for a later run */
    POLICY_WRITES_THROUGH, /* made on the host at once */
};

/* Why a mount is there. It words messages, steers --learn, and tells masking whose files these are. */
enum policy_origin {
    POLICY_ORIGIN_SYSTEM,
    POLICY_ORIGIN_TOOLCHAIN,
    POLICY_ORIGIN_HOME,
    POLICY_ORIGIN_WORKSPACE,
    POLICY_ORIGIN_GIT_DIRECTORY,
    POLICY_ORIGIN_VOLUME,
    POLICY_ORIGIN_DECOY,
};

/*
 * One entry of the guest's tree. Entries are in the order of mounting: the first is "/", and a parent precedes what
 * lies beneath it. A missing mount point, and the folders above it, are invented and belong to the guest's first user.
 * A FILE or SYMLINK replaces whatever has its name, without touching the host, even beneath a read-only mount.
 */
struct policy_mount {
    enum policy_mount_kind kind;
    enum policy_writes writes;
    enum policy_origin origin;
    char *guest_path;    /* absolute and normalised */
    char *host_path;     /* HOST and SOCKET: absolute, with no link in it */
    char *text;          /* FILE and SYMLINK */
    char area;           /* POLICY_WRITES_HELD: its letter in the store */
    bool is_file;        /* HOST: `host_path` is a regular file */
    bool live;           /* HOST: the host's edits must show; otherwise the tree may be cached for the run */
    bool public_only;    /* HOST: leave out what "others" may not read */
    bool masks_secrets;  /* HOST: see secrets/screen.h */
    bool shares_sockets; /* HOST: its Unix sockets are the host's, as in a container's volumes */
    bool no_exec;        /* no file in it can be executed or mapped for execution */
    bool no_setuid;      /* the set-user-id and set-group-id bits of its programs do not count */
    uint32_t mode, uid, gid;
    uint64_t size; /* TMPFS: most bytes, or 0 for no bound but the sandbox's memory */
};

/* Applied after every mount, if the guest has anything at that path. */
struct policy_restriction {
    char *guest_path;
    bool hides; /* it is shown empty, and not only read-only */
};

enum policy_hide_reason {
    POLICY_HIDE_CREDENTIAL, /* a well-known credential file */
    POLICY_HIDE_OWN_FILE,   /* our state, policy and logs */
    POLICY_HIDE_FLAG,       /* --hide */
};

/* Host files that the guest does not see. */
struct policy_hide {
    enum policy_hide_reason reason;
    bool is_glob;  /* `*`, `?` and `[]` stay within a name, and a `**` name stands for any number of names */
    char *pattern; /* an absolute host path, or a glob over such paths */
};

/* A host file, by whatever name. */
struct policy_file {
    uint64_t device, inode;
};

/* Who the first command is. None of it has power on the host. */
struct policy_identity {
    uint32_t uid, gid;
    uint32_t *groups;
    size_t group_count;
    uint32_t host_uid, host_gid; /* the caller: with -u, its files in the workspace and volumes appear as uid:gid */
    uint64_t capabilities;       /* the bounding set, and all that uid 0 starts with; bit N is capability N */
    uint64_t withheld_capabilities, inheritable_capabilities, ambient_capabilities; /* a container's finer sets */
    uint64_t added_capabilities;                                                    /* those that --cap-add named */
    bool no_new_privileges;
    uint32_t umask;
    char *hostname;
};

#define POLICY_ULIMIT_COUNT 16

struct policy_ulimit {
    bool is_set;
    uint64_t soft, hard; /* UINT64_MAX is unlimited */
};

/* Zero means no limit. */
struct policy_limits {
    uint64_t memory_bytes;
    uint64_t millicpus; /* 1000 is one CPU */
    uint64_t tasks;
    uint64_t timeout_ns;
    uint64_t disk_bytes;
    uint64_t disk_bytes_per_second;
    uint64_t output_bytes;
    bool by_cgroup; /* the host enforces memory and CPUs, and the sentry only shows them */
    struct policy_ulimit ulimits[POLICY_ULIMIT_COUNT]; /* by RLIMIT_* */
};

enum policy_platform {
    POLICY_PLATFORM_BEST,
    POLICY_PLATFORM_NOTIFY,
    POLICY_PLATFORM_PTRACE,
};

/* What a run is shown of a file that both the host and an earlier run have changed, in ways that do not merge. */
enum on_conflict {
    ON_CONFLICT_STOP,
    ON_CONFLICT_HOST,
    ON_CONFLICT_HELD,
    ON_CONFLICT_MARKERS,
};

/* What the held mounts may do with the store (store/run.h). All is zero where there is none. */
struct policy_holding {
    uint64_t layer;    /* the first open one */
    int64_t viewed_at; /* when the held changes were last set against the host's files, in nanoseconds since 1970 */
    bool have_view;    /* some layers are sealed already */
    bool record;       /* write a journal */
    bool keep_content; /* and the content that it names; otherwise that stays in memory */
};

struct policy {
    struct policy_mount *mounts;
    size_t mount_count;
    struct policy_restriction *restrictions;
    size_t restriction_count;
    struct policy_hide *hides;
    size_t hide_count;
    struct glob_set hide_index;
    char **shows; /* --show: globs over host paths, whose secrets are not masked */
    size_t show_count;
    struct glob_set show_index;
    struct policy_file *linked_credentials; /* credential files that have further hard links, which are hidden too */
    size_t linked_credential_count;
    uint64_t *guest_contents; /* screen_digest() of each file that a guest made and the user has applied */
    size_t guest_content_count;
    char *spill_directory; /* a host folder in which the file gofer may make unnamed files (O_TMPFILE) */

    struct policy_holding holding;
    struct policy_identity identity;
    struct policy_limits limits;
    struct net_policy net;
    struct testbed_policy testbed;

    void *seccomp_program; /* a compiled --security-opt seccomp profile (struct sock_filter[]), or NULL */
    size_t seccomp_program_size;

    enum policy_platform platform;
    bool fast_path;
    bool may_lack_layers; /* run although the host gives neither namespaces nor Landlock */
    bool command_is_init; /* the first command is process 1, as under OCI; otherwise it is the reaper's child */
    bool audit;           /* report every event, not only refusals */
};

/* Appends a copy of `mount` and of its strings. Returns 0 or -ENOMEM. */
int policy_add_mount(struct policy *policy, const struct policy_mount *mount);

void policy_remove_mount(struct policy *policy, size_t index);

/* Puts parents before what lies beneath them. Of several entries with one path, it keeps the one added last. */
void policy_sort_mounts(struct policy *policy);

/* The mount that serves a normalised absolute guest path, judged by its text alone. Never a FOLDER. */
const struct policy_mount *policy_mount_of(const struct policy *policy, const char *guest_path);

/* These return 0 or -ENOMEM. */
int policy_add_restriction(struct policy *policy, const char *guest_path, bool hides);
int policy_add_hide(struct policy *policy, enum policy_hide_reason reason, bool is_glob, const char *pattern);
int policy_add_show(struct policy *policy, const char *glob);
int policy_add_linked_credential(struct policy *policy, struct policy_file file);

/*
 * The rule that hides exactly this absolute host path, or NULL. Ask about each name on the way down from a mount's
 * root, but not about the root: that is how `-v ~/.ssh:/keys` grants what is otherwise hidden.
 */
const struct policy_hide *policy_hide_of(const struct policy *policy, const char *host_path);

/* The rule that hides this absolute host path or a folder above it, or NULL. */
const struct policy_hide *policy_hide_above(const struct policy *policy, const char *host_path);

/* Whether any rule could hide an entry of this host folder. If not, its entries need no policy_hide_of(). */
bool policy_may_hide_in(const struct policy *policy, const char *host_folder);

/* Whether --show covers this absolute host path or a folder above it. */
bool policy_shows(const struct policy *policy, const char *host_path);

bool policy_is_linked_credential(const struct policy *policy, struct policy_file file);
bool policy_has_guest_content(const struct policy *policy, uint64_t digest);

void policy_destroy(struct policy *policy);

/*
 * The file gofer's own state, and what its files share.
 *
 * Every object is held as an O_PATH descriptor. Calls that take no such descriptor reach it by its number, since the
 * gofer's working directory is its own /proc/self/fd. Errors are negative errnos.
 */
#pragma once

#include "base/channel.h"
#include "base/hash.h"
#include "base/wire.h"
#include "gofer/file/file_gofer.h"
#include "gofer/protocol/file.h"
#include "secrets/screen.h"

struct slot {
    int fd; /* negative while the slot is empty: the error that requests on it get */
    const struct policy_mount *mount;
    char *place; /* where the object was on the host when the run began: hiding goes by this */
    uint64_t device;
    unsigned folder_kind; /* of a directory, and otherwise of the one that holds the object */
    bool may_hide;        /* some rule may hide one of its entries */
    bool writable;
    bool is_remote;
    unsigned *holders; /* how many servers have `fd` and `place`; NULL for one */
};

/* The thread of a request that has been set aside keeps its server, and a copy serves the others: see relief.c. */
struct server {
    const struct file_gofer_config *config;
    const struct policy *policy;
    struct screen *screen;
    int *roots; /* by mount; negative unless it is a host tree */
    int spill;
    struct slot slots[FILE_SLOT_COUNT];
    struct hash_table *moved_directories;
    int inotify;
    struct hash_table watches;
    uint8_t *request, *reply, *scratch; /* of FILE_MESSAGE_MAX bytes each */
    bool is_replaced;
    uint32_t ticket; /* of its request, once that has been set aside */
};

struct exchange {
    struct wire_reader request;
    struct wire_reader unfinished; /* from the notice or request that is being served */
    bool may_be_late;
    struct wire_writer reply;
    struct channel_fds fds; /* sent with a successful reply, and closed either way */
};

/* A slot's own object if `name` is empty, or else that entry of it. */
struct target {
    struct slot *slot;
    const char *name;
};

/* An object, and how much of it the guest may see. A zeroed verdict is all of it. */
struct sight {
    struct stat status;
    struct verdict verdict;
    bool is_remote;
};

/* The name of a descriptor in the gofer's working directory. */
struct fd_name {
    char text[12];
};

/* For a request that no honest sentry sends, whatever its guests do. It is no errno: a host's filesystem may give any.
 */
#define BREACH 5000

/* Other requests wait behind one about many objects, so it is cut short. A full reply takes less from a warm cache. */
#define BATCH_DURATION (3 * NS_PER_MS)

/* Parses the whole request before it acts. Gives 0, a negative errno or -BREACH. */
typedef int request_handler(struct server *server, struct exchange *exchange);

/* server.c */

/* Carries out one message, of which exchange->request is the reader, and fills in the reply. False for a breach. */
bool server_answer(struct server *server, struct exchange *exchange);
/* Empties the slots that the notices at the start of `message` would fill. True if there are any. */
bool server_drop_notices(struct server *server, struct wire_reader message);
/* Adds a descriptor to the reply, or passes on the error that came in its place. */
int reply_with_fd(struct exchange *exchange, int fd);
void reply_with_attributes(struct exchange *exchange, const struct stat *status);
void reply_with_sight(struct exchange *exchange, const struct sight *sight);
/* Appends an entry, reading the link if it is one. */
int reply_with_entry(struct exchange *exchange, struct target target, const struct sight *sight);

/* slots.c */

struct slot *read_slot(struct server *server, struct wire_reader *request);
struct target read_target(struct server *server, struct wire_reader *request);
/* Takes over `fd`, even on failure. The new object is reached through `from`. */
int slot_fill(struct server *server, struct slot *slot, struct target from, int fd, const struct stat *status);
void slot_clear(struct slot *slot, int error);
/* Readies the slots to be copied. */
int slots_share(struct server *server);
request_handler serve_bind_root, serve_bind;

/* access.c: what the policy allows */

/* 0, or the FILE_ERROR_* (negated) that keeps the guest from an entry with this status. */
int check_visible(const struct server *server, struct target target, const struct stat *status);
bool is_hidden_entry(const struct server *server, const char *place, const char *name);
/* 0 if the target may be changed, made or removed. */
int check_writable(const struct server *server, struct target target);
bool is_kernel_filesystem(int fd);
bool is_remote_filesystem(int fd);
/* The first place of an object reached through `target`, for mem_free. */
char *first_place(const struct server *server, struct target target, const struct stat *status);
/* Call before a rename. Refuses to move a directory from over a credential, and notes the first place of others. */
int prepare_move(struct server *server, struct target target);
void forget_move(struct server *server, const struct stat *status);
void forget_moves(struct server *server);

/* resolve.c: reaching host objects without following a link */

struct fd_name fd_name_of(int fd);
int open_beneath(int directory, const char *name, int flags, mode_t mode);
int open_again(int fd, int flags);
/* These apply check_visible(). */
int target_stat(const struct server *server, struct target target, struct stat *status);
int target_open(const struct server *server, struct target target, int flags, struct stat *status);
/* With O_RDONLY, O_WRONLY or O_RDWR. It applies check_writable() too, and gives -ESTALE for anything but a file. */
int target_open_regular(const struct server *server, struct target target, int access, struct stat *status);

/* screening.c: secrets */

/* Judges a target whose sight->status is known. `readable` is its descriptor, or -1. Gives 0 or -FILE_ERROR_SECRET. */
int screen_target(const struct server *server, struct target target, struct sight *sight, int readable,
                  enum screen_depth depth);
/* As target_stat(), but -EACCES for a file with secrets, which a guest may not change, move, link or remove. */
int check_alterable(const struct server *server, struct target target, struct stat *status);
/* Call when a guest has made a file, named it anew, or is to write it: what it holds is then no secret from it. */
void give_to_guest(const struct server *server, struct target target, const struct stat *status);
bool must_be_copied(struct target target, struct verdict verdict);
request_handler serve_read_copy;

/* inspect.c */
request_handler serve_lookup, serve_lookup_open, serve_open, serve_open_batch, serve_statfs, serve_state_space;

/* list.c */
request_handler serve_list;

/* modify.c */
request_handler serve_create, serve_create_unnamed, serve_link, serve_remove, serve_rename, serve_change, serve_flush;

/* xattr.c */
request_handler serve_get_xattr, serve_list_xattr, serve_set_xattr, serve_remove_xattr;

/* stores.c */
request_handler serve_layer_open, serve_layer_remove, serve_layer_promote, serve_spill;

/* watch.c */
request_handler serve_watch, serve_unwatch, serve_events;
void forget_watches(struct server *server);

/* relief.c */

/* Before confinement. */
void relief_prepare(void);
/* Serves until the sentry goes, and then exits. */
_Noreturn void relief_serve(struct server *server);
/* From here to its end, the exchange may be set aside. */
void relief_allow(struct exchange *exchange);
/* Between these two the thread touches nothing that it shares, the heap included. They keep errno. */
void relief_pause(void);
void relief_resume(void);

/* A host call that a slow filesystem may hold up. Other requests may be served during it. */
#define MAY_STALL(call)               \
    ({                                \
        relief_pause();               \
        __auto_type outcome = (call); \
        relief_resume();              \
        outcome;                      \
    })

/* trees.c */

/* Has the host keep this process within the granted trees, as far as the host can. */
int confine_to_trees(const struct server *server);

/* file_gofer.c: also for tests, which drive an unconfined server */

/* Opens the granted trees. Gives NULL after one line on standard error. */
struct server *server_new(const struct file_gofer_config *config);
void server_free(struct server *server);
/* A server with the same slots and buffers of its own. It takes over the watches, and shares all else. Or NULL. */
struct server *server_copy(struct server *server);
/* Frees what a server does not share with its copy. */
void server_retire(struct server *server);

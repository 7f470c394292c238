/* What the files of sentry/testbed/ share. */
#pragma once

#include "base/buffer.h"
#include "gofer/protocol/testbed.h"
#include "sentry/core/kernel.h"
#include "sentry/task/task.h"
#include "sentry/testbed/testbed.h"

#define TALLY_SLOTS 4096
#define BUILD_READER_SLOTS 256

/* Counts by hash in fixed memory. A newcomer takes over its slot, so a count may start again but is never too high. */
struct tally {
    struct {
        uint64_t key;
        uint32_t count;
    } slots[TALLY_SLOTS];
};

struct decoy {
    struct inode *inode;
    const char *path; /* the policy's */
};

struct testbed {
    bool needs_native_calls;
    uint64_t *call_counts; /* by number, while anything is injected */
    struct decoy *decoys;
    size_t decoy_count;
    struct tally *tally; /* made on first use */
    uint32_t reported[FINDING_RULE_COUNT];
    int build_readers[BUILD_READER_SLOTS]; /* by pid: processes that have opened a build's output, perhaps to copy it */
    struct {
        int64_t start;
        uint32_t misses;
    } scan;
    uint8_t *notice; /* room for one message, set aside so that a guest cannot hide by filling the heap */
};

enum tally_kind {
    TALLY_ATTEMPTS,
    TALLY_REPORTED,
    TALLY_CREDENTIAL,
    TALLY_CREDENTIAL_KINDS,
    TALLY_DESTINATION,
};

/* testbed.c */

/* Adds one to the count of a thing named by two numbers, and returns the new count; 0 when out of memory. */
uint32_t testbed_tally(struct kernel *kernel, enum tally_kind kind, uint64_t first, uint64_t second);

/* decode.c */

struct call_text {
    struct decoded_call decoded; /* valid after call_text_finish */
    struct buffer arguments[CALL_ARGUMENT_COUNT];
    char name[32];
};

/* Reads what goes in. `text` starts zeroed. */
void call_text_begin(struct call_text *text, struct task *task, const struct platform_trap *call);
/* Reads what came out. `result` is NULL if there is none. */
void call_text_finish(struct call_text *text, struct task *task, const struct platform_trap *call, const long *result);
/* In place of both, for the exec that starts a command, which has no registers to read. */
void call_text_of_first_exec(struct call_text *text, const char *name, const char *const *argv);
void call_text_free(struct call_text *text);
#define AUTO_CALL_TEXT CLEANUP(call_text_free)

/* Appends a socket address as HOST:PORT or a path, unquoted. Returns its family, or AF_UNSPEC if it cannot be read. */
int append_socket_address(struct buffer *text, struct task *task, guest_addr address, uint64_t size);

/* constants.c */

/* Appends an argument as `NAME|NAME|0x40`. Returns false, and appends nothing, if no part of it has a name. */
bool append_constants(struct buffer *text, long number, size_t index, uint32_t value);

/* call_rules.c */

void judge_call(struct task *task, const struct platform_trap *call, long result);

/* report.c */

struct suspicion {
    enum finding_rule rule;
    const char *target;               /* may be NULL */
    struct file *file;                /* to be hashed, or NULL */
    const struct platform_trap *call; /* NULL for the one that the task is in */
    const long *result;               /* NULL if it has none yet */
};

/* Reports it, unless this process has raised the same before, and ends the sandbox if the policy says so. */
void raise_finding(struct task *task, const struct suspicion *suspicion);

/* snapshot.c */

struct guest_snapshot {
    struct stack_snapshot *sent;
    uint64_t *stack;
    struct file *files[FINDING_MOST_MODULES];
    char *paths[FINDING_MOST_MODULES];
    int fds[FINDING_MOST_MODULES]; /* borrowed from `files` */
};

/* Fills in as much as it can. `snapshot` starts zeroed but for `sent`. */
void snapshot_take(struct guest_snapshot *snapshot, struct task *task);
void snapshot_free(struct guest_snapshot *snapshot);

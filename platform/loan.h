/* Part of the fast path: state that the sentry lends a thread from one trap to the next, so that the stub can answer
 * the commonest calls by itself. The stub logs each change, and the sentry replays the log when it recalls the loan.
 * The guest can write all of a loan, so the sentry takes from it only calls that the thread could have made. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define LENT_SIGNALS 64
#define LOAN_LOG_ENTRIES 16

/* Laid out as rt_sigaction takes it. */
struct lent_action {
    uint64_t handler, flags, restorer, mask;
};

struct lent_ids {
    uint32_t pid, tid, uid, euid, gid, egid;
};

/* A regular file, open for reading only, that nothing is changing. */
struct lent_file {
    int fd;           /* -1 if none is lent */
    bool has_content; /* all of it, up to `end` */
    int64_t position;
    int64_t end; /* where a read has found it to end, or -1 */
    struct stat status;
};

struct loan {
    struct lent_ids ids;
    bool has_signals; /* none is pending, so a change to the mask or to an action has no other effect */
    uint64_t blocked, known_action_flags;
    int sink; /* a descriptor that is open on /dev/null, or -1 */
    struct lent_file file;
    struct lent_action actions[LENT_SIGNALS];
};

enum loan_change {
    LOAN_SET_MASK = 1, /* to `value` */
    LOAN_SET_ACTION,   /* of `signal` */
    LOAN_SEEK,         /* to `value` */
    LOAN_CLOSE,
};

struct loan_entry {
    uint32_t change;
    int signal;
    union {
        uint64_t value;
        struct lent_action action;
    };
};

struct platform_thread;

/* The loan to fill in before the thread runs on, or NULL if it can have none. Never read from it. */
struct loan *platform_lend(struct platform_thread *thread);
/* Where a lent file's content goes. It is free only after a call with no output, such as open. */
void *platform_loan_room(struct platform_thread *thread, size_t *size);
/* Ends the loan, even while the thread runs. Copies out its log, and returns the number of entries. */
size_t platform_recall(struct platform_thread *thread, struct loan_entry log[static LOAN_LOG_ENTRIES]);

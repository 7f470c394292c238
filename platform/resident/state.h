/* The sentry's side of the resident (see platform/resident.h), as the rest of the platform sees it. */
#pragma once

#include <sys/stat.h>

#include "base/list.h"
#include "platform/resident.h"
#include "platform/x86_64/site.h"

#define MOST_TEXTS (NEAR_TEXTS + 1)

enum {
    LENT_DESK,
    LENT_ATLAS
};

struct space;

struct resident_platform {
    struct list code_files, spare_desks;
    size_t code_file_count, spare_desk_count, desk_files_open;
    unsigned avoidable_traps; /* until there have been enough to begin */
    bool cannot_write_code;
    uint64_t last_desk_token;
};

/* A file whose sites we have met, in any process. */
struct code_file {
    struct list link;
    struct stat version;
    uint64_t offset, size; /* of its text */
    int fd;                /* while it has `users` */
    unsigned users;
    unsigned count, planned; /* sites are only ever added */
    struct site sites[MOST_SITES];
};

struct text {
    struct code_file *file; /* NULL if this place is free */
    enum text_kind kind;
    uint64_t start, trampolines;
    unsigned applied; /* how many of the file's sites have been dealt with here */
    bool has_trampolines, has_unwind_tables, is_restored;
};

struct desk_record {
    struct platform_desk public;
    struct platform_thread *threads[DESK_CELLS];
    struct list link;
    int fd;
    uint64_t token, audience;
    unsigned cells_used;
    bool is_reusable; /* only one process has had it, and nothing in it is a secret from its audience */
};

struct resident_space {
    struct text texts[MOST_TEXTS];
    unsigned avoidable_traps; /* since its sites were last patched */
    struct desk_record *desk;
    bool desk_is_mapped, is_refused;
    uint64_t atlas; /* the audience whose atlas it maps, or 0 */
    unsigned atlas_changes;
};

struct resident_process {
    uint64_t audience;
    uint64_t held[LENT_COUNT];
};

struct resident_thread {
    struct cell *cell;
    unsigned cell_number;
    bool is_debugged;
    bool is_knocking;     /* it is notified from within the stub, and will go on with the registers in its cell */
    struct fpu_moves fpu; /* that its cell is yet to be told of */
    uint64_t caller;      /* the address after the syscall instruction of its latest call */
};

/* desk.c */

/* Parks. Makes and maps a desk for the thread's address space, unless it has one. False if it can have none. */
bool desk_attach(struct platform_thread *thread);
/* Before a clone, for the space that a fork will have. */
MUST_USE int desk_prepare_fork(struct space *parent, struct space *child, struct platform *platform);
/* Parks. After an exec, with the space that was left. */
void desk_follow_exec(struct platform_thread *thread, struct space *old);
void desk_leave_cell(struct platform_thread *thread);
void desk_release(struct platform *platform, struct space *space);
void desks_free(struct platform *platform);
uint64_t desk_address(const struct space *space);
uint64_t cell_address(const struct platform_thread *thread);

/* texts.c */

void texts_note_trap(struct platform_thread *thread, const struct platform_trap *trap);
/* Parks. Patches the sites that have trapped, if that is due. */
void texts_catch_up(struct platform_thread *thread);
void texts_note_fork(struct space *parent, struct space *child, struct platform *platform);
bool texts_are_patched(const struct space *space);
bool resident_has_begun(const struct platform *platform);
void texts_release(struct space *space);
void code_files_free(struct platform *platform);

/* x86_64/patch.c */

/* Each applies the sites from `applied` on. The first parks, and is for code that no thread has run yet. */
void patch_fresh_text(struct platform_thread *thread, struct text *text);
/* The thread must be stopped. */
void patch_running_text(struct platform_thread *thread, struct text *text);
void unpatch_text(struct platform_thread *thread, struct text *text);
/* Moves a stopped thread's registers out of a patch or a trampoline. Returns whether its trap was our doing. */
bool patch_unwind(struct platform_thread *thread, const struct platform_trap *trap);

/* x86_64/knock.c */

/* If the thread's notification is a knock, takes its registers and describes the call. */
bool knock_receive(struct platform_thread *thread, struct platform_trap *trap);
/* Whether the thread is knocking, and its cell can take these registers. */
bool knock_can_resume(const struct platform_thread *thread, const struct user_regs_struct *regs);
void knock_resume(struct platform_thread *thread, const struct user_regs_struct *regs);
/* Whether a routine that the thread runs can end in a knock. */
bool knock_is_possible(const struct platform_thread *thread);
/* Points a stopped thread at its cell, unless the guest has its own use for the segment. */
void knock_set_segment(struct platform_thread *thread);
/* Puts a thread that has stopped in our code back in its own. A fault of our making becomes TRAP_INTERRUPT. */
void resident_unwind(struct platform_thread *thread, struct platform_trap *trap);

/*
 * The resident is our code in a guest. Syscall sites are redirected to it, and it answers a call from what the sentry
 * has put on its desk and in an atlas, or else knocks: it passes the call on by a notification, with the registers.
 * This is the part that gets it there. What the answers are is the sentry's affair, in sentry/resident/.
 */
#pragma once

#include "platform/platform.h"
#include "platform/resident/desk.h"

/* A program whose own sites are redirected lies below this, where the sentry sees it make its code writable. */
#define PATCHED_PROGRAMS_END (64 * GIB)

enum text_kind {
    TEXT_OF_PROGRAM, /* TRAMPOLINES_BYTES of code are mapped for it at `trampolines` */
    TEXT_OF_LOADER,
    TEXT_OF_LIBRARY,
};

/* A private mapping of code. */
struct platform_text {
    enum text_kind kind;
    guest_addr start, trampolines;
    uint64_t size, offset;
    int host_fd;
    bool has_unwind_tables; /* so nothing needs to know the return from a signal handler by its instructions */
};

/* Parks. Says that the syscall sites in a mapping that has just been made may be redirected. */
void platform_note_text(struct platform_thread *thread, const struct platform_text *mapped);
/* Whether the thread's call comes from the dynamic linker that the sentry has loaded. */
bool platform_called_by_loader(const struct platform_thread *thread);
/* Parks. Gives the guest back its own instructions in any text that the range touches, for good. */
void platform_restore_text(struct platform_thread *thread, guest_addr start, uint64_t size);

/* Whose secrets a thread may share. Two threads that have the same `id` could read the same files. */
struct platform_audience {
    uint64_t id; /* 0 if it may be given nothing */
    int atlas_fd;
    bool is_private; /* it keeps its memory even from them */
};

/*
 * Parks. Call it before platform_run. It redirects the sites that have trapped, maps what the resident needs, and takes
 * away whatever was given to another audience. A debugger gets the guest's own instructions.
 */
void platform_prepare(struct platform_thread *thread, const struct platform_audience *audience, bool is_debugged);

/* What the sentry may know of a desk. It lasts as long as a thread is in its address space. */
struct platform_desk {
    struct desk *shared;
    void *tenant; /* these are the sentry's, and zero at first */
    uint32_t tenancy;
    uint32_t longest_log;
};

/* Of the thread that has that cell, or NULL: see platform_set_owner. */
void *platform_cell_owner(const struct platform_desk *desk, unsigned number);

/* Both are NULL for a thread that has none yet. */
struct platform_desk *platform_desk(const struct platform_thread *thread);
struct cell *platform_cell(const struct platform_thread *thread);
/* Whether its address space has the atlas of the audience that it was last prepared for. */
bool platform_has_atlas(const struct platform_thread *thread);

/* The platform has uses of its own for the slots below this. */
#define LENT_FIRST_FREE 2

/* The LENT_COUNT tokens of what the thread's process holds. */
const uint64_t *platform_held(const struct platform_thread *thread);
/* Gives it a read-only description, which its children inherit, if that is cheap now. Returns whether it did. */
bool platform_lend(struct platform_thread *thread, int slot, int host_fd, uint64_t token);

/* Opens the decoder that finding sites needs, while files can still be opened. False if the host lacks it. */
bool platform_load_decoder(void);

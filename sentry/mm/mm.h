/*
 * Address spaces. The host keeps the mappings themselves; this is only what it cannot know about them: which program
 * was loaded, where its arguments lie, and which System V segments are attached.
 */
#pragma once

#include "base/list.h"
#include "sentry/mm/shared_files.h"

struct error;
struct file;
struct kernel;

#define MM_AUXV_WORDS 48

/* Half-open ranges of guest addresses, as /proc/PID/stat and PR_SET_MM name them. */
struct mm_layout {
    uint64_t code_start, code_end;
    uint64_t data_start, data_end;
    uint64_t stack_start, stack_end; /* the whole mapping of the main stack */
    uint64_t first_stack_pointer;
    uint64_t arguments_start, arguments_end;
    uint64_t environment_start, environment_end;
};

/* Shared by the tasks that were cloned with CLONE_VM. */
struct mm {
    uint32_t references;
    struct file *executable; /* cannot be opened for writing while this holds it */
    struct mm_layout layout;
    uint64_t auxv[MM_AUXV_WORDS]; /* pairs, up to and including AT_NULL */
    size_t auxv_words;
    int memory_policy;     /* MPOL_* */
    bool is_open_to_edits; /* through /proc/PID/mem, so its code must be as in the file, as for a debugger */
    struct list shm_attachments;
    struct shared_files shared_files;
};

int mm_init(struct kernel *kernel, struct error *error);
void mm_destroy(struct kernel *kernel);

/* Both give NULL when out of memory. mm_copy is for fork. A task started from nothing has a NULL mm until its exec. */
struct mm *mm_new(void);
struct mm *mm_copy(const struct mm *mm);
struct mm *mm_share(struct mm *mm);
/* NULL is allowed. Never parks. */
void mm_put(struct mm *mm);

/* Takes its own reference, and drops the former program. 0 or -ETXTBSY. */
int mm_set_executable(struct mm *mm, struct file *file);

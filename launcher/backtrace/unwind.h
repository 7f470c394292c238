/* libunwind over a copied stack and the files behind it. For the confined child alone, which never frees anything. */
#pragma once

#include <libunwind.h>

#include "gofer/protocol/testbed.h"
#include "launcher/backtrace/elf_file.h"

#define UNWIND_MOST_FRAMES 48

struct unwound_frame {
    uint64_t address;
    uint64_t offset; /* the same place, as the module's own symbols count */
    uint32_t module; /* beyond the last if it is in none */
    char function[236];
};

struct unwinder {
    const struct stack_snapshot *snapshot;
    struct elf_file files[FINDING_MOST_MODULES];
    uint64_t biases[FINDING_MOST_MODULES];
    /* The library that unwinds another process is loaded only now, to spare every start-up the cost. */
    __typeof__(unw_create_addr_space) *create_space;
    __typeof__(unw_init_remote) *start;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
};

/* Does all that needs a file. `fds` are the modules'. */
MUST_USE bool unwinder_prepare(struct unwinder *unwinder, const struct stack_snapshot *snapshot, const int *fds);
/* Writes a struct unwound_frame for each frame, innermost first. */
void unwinder_run(struct unwinder *unwinder, int output);

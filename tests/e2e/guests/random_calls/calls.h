/*
 * What the parts of random_calls share. A step chooses its arguments, makes a call or a few, and notes the outcome.
 * Choosing and noting make no call, so nothing comes between one step's calls and the next one's.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define ONE_OF(...) ((const long[]){ __VA_ARGS__ }[below(COUNT(((const long[]){ __VA_ARGS__ })))])
/* Makes a call, notes the words and then its result or errno, and gives the result. */
#define CALL(call, ...)                    \
    ({                                     \
        long result_ = (long)(call);       \
        note_result(result_, __VA_ARGS__); \
        result_;                           \
    })
/* For a call that the steps cannot go on without. */
#define MUST(call) must((long)(call), #call)

#define BAD_POINTER ((void *)bad_address)
#define DESCRIPTOR_LIMIT 256
#define SHARED_FD 200
#define LARGEST_TRANSFER 300000
#define NAME_SIZE 512
#define OLD_TIMES 1000000 /* a time below this was set on purpose, and is printed */

/* One mapping for every process of a run. Only the one whose turn it is chooses or notes. */
struct shared {
    uint64_t random;
    uint64_t last_random; /* from getrandom, which must not give a child what it gave the parent */
    unsigned round, rounds;
    char program[PATH_MAX], top[NAME_SIZE / 2], root[NAME_SIZE / 2 + 16];
    char focus[32]; /* the name that most steps are about for now */
    int focus_fd;
    atomic_int turn, sleepers, total;
    unsigned turns;
    size_t length;
    char notes[64 << 20];
};

struct step {
    void (*run)(void);
    unsigned weight;
};

/* Each table ends with a null step. */
extern const struct step name_looks[], name_changes[], listing_steps[], descriptor_steps[], pipe_steps[],
    signal_steps[], process_steps[], company_steps[];

/* notes.c */
extern struct shared *shared;
extern volatile uintptr_t bad_address;
unsigned below(unsigned limit);
bool one_in(unsigned count);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void note_result(long result, const char *format, ...) __attribute__((format(printf, 2, 3)));
void note_status(const struct stat *status);
long must(long result, const char *what);
uint32_t checksum(uint32_t sum, const void *bytes, size_t size);
/* Up to LARGEST_TRANSFER bytes that depend on the seed. */
const char *some_bytes(void);
/* Runs a step many times with the same choices, and keeps its notes only where they differ from the time before. */
void repeat(void (*run)(void), unsigned times);

/* main.c */
void run_one_of(const struct step *steps);
/* Steps that start no thread or process. */
void run_plain_steps(unsigned count);

/* names.c */
struct name {
    int folder; /* a descriptor or AT_FDCWD */
    char path[NAME_SIZE], shown[NAME_SIZE];
};
/* It never leads out of the round's folder. */
struct name some_name(void);
void move_focus(void);
void look_at_focus(void);

/* descriptors.c */
int some_descriptor(void);
/* To be told of each descriptor that is made and kept. `type` is its S_IFMT bits, or 0 if they are not known. */
void descriptor_made(long fd, mode_t type);
void forget_descriptor_types(void);
mode_t descriptor_type(int fd);
void note_descriptors(void);

/* signals.c */
/* Whether this is one of two threads, or runs in its parent's memory. Each rules out a way to send a signal. */
extern bool has_sibling, is_vforked;
void catch_fatal_signals(void);
void note_signal_state(void);

/* warm_up.c */
void warm_up(void);

/* company.c */
void be_companion(void);

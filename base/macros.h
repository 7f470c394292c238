/* Small macros that every layer uses. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))
/* For a variable that is there only to be cleaned up, such as a lock. */
#define ONLY_HELD __attribute__((unused))
/* For a function pointer that may lead to a fiber's parking. .ci/check-waits proves that no other does. */
#ifndef MAY_WAIT
#define MAY_WAIT
#endif

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* These evaluate their arguments twice. */
#ifndef MIN
#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
#endif

#define ALIGN_DOWN(value, alignment) ((value) & ~((uint64_t)(alignment)-1))
#define ALIGN_UP(value, alignment) ALIGN_DOWN((value) + ((alignment)-1), alignment)

#define KIB 1024UL
#define MIB (1024UL * KIB)
#define GIB (1024UL * MIB)
#define PAGE_BYTES 4096UL

/* Moves a pointer out of a variable that its scope would otherwise release. */
#define TAKE(variable)                           \
    ({                                           \
        __typeof__(variable) taken = (variable); \
        (variable) = NULL;                       \
        taken;                                   \
    })

/* Prints the message and a backtrace, and ends the process. */
_Noreturn void panic(const char *format, ...) PRINTF_LIKE(1);

/* A broken invariant aborts, in release builds too. Never for what a guest or a peer can cause. */
#define INVARIANT(condition)                      \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : panic("%s:%d: broken invariant: %s", __FILE__, __LINE__, #condition))

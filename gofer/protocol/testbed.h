/* The sentry's SENTRY_TRACE and SENTRY_FINDING notices. What is read leads into the message, and has been bounded. */
#pragma once

#include "base/wire.h"
#include "policy/testbed_rules.h"

#define CALL_ARGUMENT_COUNT 6
#define CALL_LONGEST_ARGUMENT 4400

/* A syscall, with its arguments as strace would show them. */
struct decoded_call {
    const char *name;
    const char *arguments[CALL_ARGUMENT_COUNT];
    uint32_t argument_count;
    bool has_result; /* not if it never returns, or has yet to */
    bool is_injected;
    int64_t result;
};

struct trace_record {
    uint32_t pid, tid;
    const char *process;
    uint64_t duration_ns;
    struct decoded_call call;
};

#define FINDING_MOST_PER_RULE 50 /* so that a flood of one kind cannot hide another */
#define FINDING_MOST_ANCESTORS 16
#define FINDING_MOST_MODULES 24
#define FINDING_LONGEST_MODULE_PATH 512
#define FINDING_STACK_BYTES (64 * KIB)
#define FINDING_REGISTER_COUNT 17 /* in DWARF's order */
#define DWARF_STACK_POINTER 7
#define DWARF_INSTRUCTION_POINTER 16
#define FINDING_SHA256_BYTES 32

/* An executable mapping. Its file comes as the descriptor with the same index. */
struct finding_module {
    uint64_t start, end, offset;
    const char *path;
};

/* All that is needed to unwind a guest's stack somewhere else. */
struct stack_snapshot {
    uint64_t registers[FINDING_REGISTER_COUNT];
    const void *stack; /* from the stack pointer upwards */
    size_t stack_size;
    struct finding_module modules[FINDING_MOST_MODULES];
    uint32_t module_count;
};

struct file_digest {
    bool is_known;
    uint64_t size, xxhash;
    uint8_t sha256[FINDING_SHA256_BYTES];
};

struct finding_record {
    enum finding_rule rule;
    uint32_t command; /* as in struct reported_event */
    const char *target;
    struct {
        uint32_t pid;
        const char *process;
    } ancestry[FINDING_MOST_ANCESTORS]; /* the process itself comes first */
    uint32_t ancestor_count;
    struct decoded_call call;
    struct file_digest digest;
    struct stack_snapshot snapshot;
};

void trace_record_write(struct wire_writer *writer, const struct trace_record *record);
MUST_USE bool trace_record_read(struct wire_reader *reader, struct trace_record *record);
void finding_record_write(struct wire_writer *writer, const struct finding_record *record);
MUST_USE bool finding_record_read(struct wire_reader *reader, struct finding_record *record);

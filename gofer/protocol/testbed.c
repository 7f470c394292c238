#include "gofer/protocol/testbed.h"

#include <limits.h>

#define LONGEST_NAME 64

static uint32_t read_count(struct wire_reader *reader, uint32_t least, uint32_t most)
{
    uint32_t count = read_u32(reader);

    if (count >= least && count <= most)
        return count;
    reader->failed = true;
    return 0;
}

static void call_write(struct wire_writer *writer, const struct decoded_call *call)
{
    write_string(writer, call->name);
    write_u32(writer, call->argument_count);
    for (uint32_t i = 0; i < call->argument_count; i++)
        write_string(writer, call->arguments[i]);
    write_u8(writer, call->has_result);
    write_u8(writer, call->is_injected);
    write_u64(writer, call->result);
}

static void call_read(struct wire_reader *reader, struct decoded_call *call)
{
    call->name = read_string(reader, LONGEST_NAME);
    call->argument_count = read_count(reader, 0, CALL_ARGUMENT_COUNT);
    for (uint32_t i = 0; i < call->argument_count; i++)
        call->arguments[i] = read_string(reader, CALL_LONGEST_ARGUMENT);
    call->has_result = read_u8(reader);
    call->is_injected = read_u8(reader);
    call->result = (int64_t)read_u64(reader);
}

void trace_record_write(struct wire_writer *writer, const struct trace_record *record)
{
    write_u32(writer, record->pid);
    write_u32(writer, record->tid);
    write_string(writer, record->process);
    write_u64(writer, record->duration_ns);
    call_write(writer, &record->call);
}

bool trace_record_read(struct wire_reader *reader, struct trace_record *record)
{
    record->pid = read_u32(reader);
    record->tid = read_u32(reader);
    record->process = read_string(reader, LONGEST_NAME);
    record->duration_ns = read_u64(reader);
    call_read(reader, &record->call);
    return read_finished(reader);
}

static void snapshot_write(struct wire_writer *writer, const struct stack_snapshot *snapshot)
{
    write_fixed(writer, snapshot->registers, sizeof(snapshot->registers));
    write_bytes(writer, snapshot->stack, snapshot->stack_size);
    write_u32(writer, snapshot->module_count);
    for (uint32_t i = 0; i < snapshot->module_count; i++) {
        const struct finding_module *module = &snapshot->modules[i];
        write_u64(writer, module->start);
        write_u64(writer, module->end);
        write_u64(writer, module->offset);
        write_string(writer, module->path);
    }
}

static void snapshot_read(struct wire_reader *reader, struct stack_snapshot *snapshot)
{
    read_fixed(reader, snapshot->registers, sizeof(snapshot->registers));
    snapshot->stack = read_bytes(reader, &snapshot->stack_size);
    snapshot->module_count = read_count(reader, 0, FINDING_MOST_MODULES);
    for (uint32_t i = 0; i < snapshot->module_count; i++) {
        struct finding_module *module = &snapshot->modules[i];
        module->start = read_u64(reader);
        module->end = read_u64(reader);
        module->offset = read_u64(reader);
        module->path = read_string(reader, FINDING_LONGEST_MODULE_PATH);
    }
}

void finding_record_write(struct wire_writer *writer, const struct finding_record *record)
{
    write_u32(writer, record->rule);
    write_u32(writer, record->command);
    write_string(writer, record->target);
    write_u32(writer, record->ancestor_count);
    for (uint32_t i = 0; i < record->ancestor_count; i++) {
        write_u32(writer, record->ancestry[i].pid);
        write_string(writer, record->ancestry[i].process);
    }
    call_write(writer, &record->call);
    write_u8(writer, record->digest.is_known);
    write_u64(writer, record->digest.size);
    write_u64(writer, record->digest.xxhash);
    write_fixed(writer, record->digest.sha256, sizeof(record->digest.sha256));
    snapshot_write(writer, &record->snapshot);
}

bool finding_record_read(struct wire_reader *reader, struct finding_record *record)
{
    record->rule = read_count(reader, 0, FINDING_RULE_COUNT - 1);
    record->command = read_u32(reader);
    record->target = read_string(reader, PATH_MAX);
    record->ancestor_count = read_count(reader, 1, FINDING_MOST_ANCESTORS);
    for (uint32_t i = 0; i < record->ancestor_count; i++) {
        record->ancestry[i].pid = read_u32(reader);
        record->ancestry[i].process = read_string(reader, LONGEST_NAME);
    }
    call_read(reader, &record->call);
    record->digest.is_known = read_u8(reader);
    record->digest.size = read_u64(reader);
    record->digest.xxhash = read_u64(reader);
    read_fixed(reader, record->digest.sha256, sizeof(record->digest.sha256));
    snapshot_read(reader, &record->snapshot);
    return read_finished(reader);
}

#include "gofer/protocol/launcher.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"
#include "base/parcel.h"

#define LARGEST_COMMAND (16 * MIB)
#define ARGUMENT_BUDGET (48 * KIB)
#define ELLIPSIS "..."

static void pack_list(struct parcel *parcel, const char ***list)
{
    size_t count = 0;

    while ((*list)[count])
        count++;
    const char **copy = PARCEL_FOLLOW(parcel, *list, count + 1);
    for (size_t index = 0; copy && index < count; index++)
        parcel_follow_text(parcel, (char **)&copy[index]);
}

static void pack_command(struct parcel *parcel, const void *command)
{
    struct command *copy = PARCEL_COPY(parcel, (const struct command *)command, 1);

    pack_list(parcel, &copy->arguments);
    pack_list(parcel, &copy->environment);
    parcel_follow_text(parcel, (char **)&copy->directory);
    PARCEL_FOLLOW(parcel, copy->identity.groups, copy->identity.group_count);
    copy->identity.hostname = copy->storage = NULL;
}

int command_store(const struct command *command)
{
    CLEANUP(parcel_free) struct parcel parcel;
    int result = parcel_pack(&parcel, pack_command, command);

    if (result < 0 || parcel.bytes.size > LARGEST_COMMAND)
        return result ?: -E2BIG;
    AUTO_CLOSE int memfd = memfd_create("command", MFD_CLOEXEC);
    result = memfd < 0 ? -errno : host_write_all(memfd, parcel.bytes.data, parcel.bytes.size);
    return result < 0 ? result : take_fd(&memfd);
}

int command_load(struct command *command, int memfd)
{
    struct stat status;
    void *storage = host_fstat(memfd, &status) < 0 ? NULL : mem_alloc_raw(status.st_size);

    *command = (struct command){ .storage = storage };
    if (!storage || pread(memfd, storage, status.st_size, 0) != status.st_size)
        return -ENOMEM;
    *command = *(struct command *)parcel_open(storage);
    command->storage = storage;
    return 0;
}

void command_unload(struct command *command)
{
    mem_free(command->storage);
    *command = (struct command){ 0 };
}

static void write_bounded_text(struct wire_writer *writer, const char *text)
{
    char shortened[EVENT_LONGEST_TEXT + 1];

    if (text && strnlen(text, sizeof(shortened)) == sizeof(shortened)) {
        memcpy(mempcpy(shortened, text, sizeof(shortened) - sizeof(ELLIPSIS)), ELLIPSIS, sizeof(ELLIPSIS));
        text = shortened;
    }
    write_string(writer, text ? text : "");
}

static void write_arguments(struct wire_writer *writer, const char *const *arguments)
{
    size_t start = writer->size;

    for (size_t index = 0; arguments && arguments[index]; index++) {
        bool is_too_many = index == EVENT_MOST_ARGUMENTS - 1 || writer->size - start > ARGUMENT_BUDGET;

        write_u8(writer, true);
        write_bounded_text(writer, is_too_many ? ELLIPSIS : arguments[index]);
        if (is_too_many)
            break;
    }
    write_u8(writer, false);
}

void event_write(struct wire_writer *writer, const struct reported_event *reported)
{
    const struct event *event = &reported->event;

    write_u32(writer, event->kind);
    write_u32(writer, reported->command);
    write_u32(writer, reported->pid);
    write_u64(writer, event->number);
    write_bounded_text(writer, reported->process);
    write_bounded_text(writer, event->target);
    write_bounded_text(writer, event->detail);
    write_bounded_text(writer, event->operation);
    write_arguments(writer, event->arguments);
}

static bool number_is_valid(const struct event *event)
{
    if (event->kind == EVENT_DENIED)
        return (uint64_t)event->number < DENIAL_RULE_COUNT;
    return event->kind != EVENT_LIMIT || (uint64_t)event->number < LIMIT_KIND_COUNT;
}

bool event_read(struct wire_reader *reader, struct reported_event *reported,
                const char *arguments[static EVENT_MOST_ARGUMENTS + 1])
{
    struct event *event = &reported->event;
    uint32_t kind = read_u32(reader);
    size_t count = 0;

    event->kind = kind;
    reported->command = read_u32(reader);
    reported->pid = read_u32(reader);
    event->number = (int64_t)read_u64(reader);
    reported->process = read_string(reader, EVENT_LONGEST_TEXT);
    event->target = read_string(reader, EVENT_LONGEST_TEXT);
    event->detail = read_string(reader, EVENT_LONGEST_TEXT);
    event->operation = read_string(reader, EVENT_LONGEST_TEXT);
    while (read_u8(reader)) {
        if (count == EVENT_MOST_ARGUMENTS)
            return false;
        arguments[count++] = read_string(reader, EVENT_LONGEST_TEXT);
    }
    arguments[count] = NULL;
    event->arguments = arguments;
    return !reader->failed && kind < EVENT_KIND_COUNT && number_is_valid(event);
}

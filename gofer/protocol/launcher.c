#include "gofer/protocol/launcher.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"

#define LARGEST_COMMAND (16 * MIB)
#define STRING_OVERHEAD 16 /* more than base/wire.h adds to a string */
#define ARGUMENT_BUDGET (48 * KIB)
#define ELLIPSIS "..."

static size_t list_size(const char *const *list)
{
    size_t size = STRING_OVERHEAD;

    for (; *list; list++)
        size += strlen(*list) + STRING_OVERHEAD;
    return size;
}

static void write_list(struct wire_writer *writer, const char *const *list)
{
    uint32_t count = 0;

    while (list[count])
        count++;
    write_u32(writer, count);
    for (; *list; list++)
        write_string(writer, *list);
}

static void write_identity(struct wire_writer *writer, const struct policy_identity *identity)
{
    write_u32(writer, identity->uid);
    write_u32(writer, identity->gid);
    write_u64(writer, identity->capabilities);
    write_u64(writer, identity->withheld_capabilities);
    write_u64(writer, identity->inheritable_capabilities);
    write_u64(writer, identity->ambient_capabilities);
    write_u8(writer, identity->no_new_privileges);
    write_u32(writer, identity->umask);
    write_u32(writer, identity->group_count);
    for (size_t index = 0; index < identity->group_count; index++)
        write_u32(writer, identity->groups[index]);
}

static bool read_identity(struct wire_reader *reader, struct policy_identity *identity)
{
    identity->uid = read_u32(reader);
    identity->gid = read_u32(reader);
    identity->capabilities = read_u64(reader);
    identity->withheld_capabilities = read_u64(reader);
    identity->inheritable_capabilities = read_u64(reader);
    identity->ambient_capabilities = read_u64(reader);
    identity->no_new_privileges = read_u8(reader);
    identity->umask = read_u32(reader);
    identity->group_count = read_u32(reader);
    if (identity->group_count <= reader->size)
        identity->groups = mem_alloc_array(identity->group_count + 1, sizeof(*identity->groups));
    for (size_t index = 0; identity->groups && index < identity->group_count; index++)
        identity->groups[index] = read_u32(reader);
    return identity->groups;
}

int command_store(const struct command *command)
{
    size_t size = list_size(command->arguments) + list_size(command->environment) + strlen(command->directory) +
                  2 * STRING_OVERHEAD + sizeof(command->identity) + command->identity.group_count * sizeof(uint32_t);
    if (size > LARGEST_COMMAND)
        return -E2BIG;

    AUTO_FREE void *storage = mem_alloc_raw(size);
    if (!storage)
        return -ENOMEM;

    struct wire_writer writer = wire_writer_on(storage, size);
    write_u8(&writer, command->builtin);
    write_u32(&writer, command->terminal_mask);
    write_string(&writer, command->directory);
    write_list(&writer, command->arguments);
    write_list(&writer, command->environment);
    write_u8(&writer, command->has_identity);
    if (command->has_identity)
        write_identity(&writer, &command->identity);
    INVARIANT(!writer.failed);

    AUTO_CLOSE int memfd = memfd_create("command", MFD_CLOEXEC);
    int result = memfd < 0 ? -errno : host_write_all(memfd, storage, writer.size);
    return result < 0 ? result : take_fd(&memfd);
}

static const char **read_list(struct wire_reader *reader)
{
    uint32_t count = read_u32(reader);
    const char **list = count <= reader->size ? mem_alloc_array((size_t)count + 1, sizeof(*list)) : NULL;

    for (uint32_t index = 0; list && index < count; index++)
        list[index] = read_string(reader, LARGEST_COMMAND);
    return list;
}

int command_load(struct command *command, int memfd)
{
    struct stat status;

    *command = (struct command){ 0 };
    if (host_fstat(memfd, &status) < 0 || (size_t)status.st_size > LARGEST_COMMAND)
        return -EPROTO;
    command->storage = mem_alloc_raw(status.st_size + 1);
    if (!command->storage)
        return -ENOMEM;
    if (pread(memfd, command->storage, status.st_size, 0) != status.st_size)
        return -EPROTO;

    struct wire_reader reader = wire_reader_on(command->storage, status.st_size);
    command->builtin = read_u8(&reader);
    command->terminal_mask = read_u32(&reader);
    command->directory = read_string(&reader, LARGEST_COMMAND);
    command->arguments = read_list(&reader);
    command->environment = read_list(&reader);
    command->has_identity = read_u8(&reader);
    if (!command->arguments || !command->environment ||
        (command->has_identity && !read_identity(&reader, &command->identity)))
        return -ENOMEM;
    return read_finished(&reader) && command->arguments[0] && command->builtin < BUILTIN_COUNT ? 0 : -EPROTO;
}

void command_unload(struct command *command)
{
    mem_free(command->arguments);
    mem_free(command->environment);
    mem_free(command->identity.groups);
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
